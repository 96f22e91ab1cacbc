// Stands in for an application's own pixels and output.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <partloop/detector.hpp>
#include <stdexcept>
#include <string>
#include <vector>

struct Photo {
  int width = 0, height = 0, stride = 0;
  std::vector<std::uint8_t> rgb;
};

/// Reads an 8-bit binary PPM file with no comments. Each row is padded to a multiple of `alignment` bytes.
inline Photo read_ppm(const std::string& path, int alignment) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path + ": " + std::strerror(errno));
  std::string magic;
  int white = 0;
  Photo photo;
  file >> magic >> photo.width >> photo.height >> white;
  file.ignore();
  if (magic != "P6" || white != 255 || photo.width < 1 || photo.height < 1 ||
      std::int64_t{photo.width} * photo.height > partloop::kMaxPixels) {
    throw std::runtime_error(path + " is not an 8-bit binary PPM file");
  }
  photo.stride = (3 * photo.width + alignment - 1) / alignment * alignment;
  photo.rgb.resize(std::size_t(photo.stride) * photo.height);
  for (int y = 0; y < photo.height; ++y) {
    file.read(reinterpret_cast<char*>(&photo.rgb[std::size_t(y) * photo.stride]), 3 * photo.width);
  }
  if (!file) throw std::runtime_error(path + " is cut short");
  return photo;
}

/// One line: x1, y1, x2, y2, the score and the category.
inline void print(const partloop::Detection& found, const partloop::Model& model) {
  std::printf("%.3f %.3f %.3f %.3f %.5f %s\n", found.box.x1, found.box.y1, found.box.x2, found.box.y2,
              found.score, model.categories[found.category].name.c_str());
}
