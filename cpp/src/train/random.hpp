// Random numbers that are the same with every standard library.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace partloop {

/// SplitMix64.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::size_t below(std::size_t count) { return next() % count; }

  /// From 0 up to, but not including, 1.
  float uniform() { return static_cast<float>(next() >> 40) / (1 << 24); }

  /// Close to a standard normal, but never beyond 3.5.
  float normal() {
    float total = -2;
    for (int i = 0; i < 4; ++i) total += uniform();
    return 1.732f * total;
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[below(left)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace partloop
