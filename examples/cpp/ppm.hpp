// Stands in for an application's own pixels.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

constexpr std::int64_t kMaxPixels = 400'000'000;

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
      std::int64_t{photo.width} * photo.height > kMaxPixels) {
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
