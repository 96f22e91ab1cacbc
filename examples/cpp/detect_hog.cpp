// Detects with a HOG model, which needs nothing but the library.
#include <iostream>
#include <partloop/detector.hpp>

#include "photo_io.hpp"

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: detect_hog MODEL PHOTO.ppm...");
  const partloop::Detector detector(partloop::load(argv[1]));
  for (int index = 2; index < argc; ++index) {
    if (argc > 3) std::puts(argv[index]);
    const Photo photo = read_ppm(argv[index], /*alignment=*/64);
    const partloop::Image image{photo.rgb.data(), photo.width, photo.height, photo.stride,
                                partloop::PixelFormat::kRgb};
    for (const partloop::Detection& found : detector.detect(image)) print(found, detector.model());
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
