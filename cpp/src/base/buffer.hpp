// Working memory.
#pragma once

#include <cstddef>
#include <memory>

namespace partloop {

/// Uninitialised, cache-aligned floats. Each thread keeps a bounded number of freed buffers, since fresh
/// pages for every photo would cost as much as its features.
class Buffer {
 public:
  /// Vector loads may run this many floats past the end.
  static constexpr std::size_t kSlack = 64;

  /// The most that one thread keeps in freed buffers.
  static constexpr std::size_t kPoolBytes = std::size_t{64} << 20;

  Buffer() = default;
  explicit Buffer(std::size_t floats);
  Buffer(Buffer&& other) noexcept;
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  float* data() const { return data_; }

  /// Makes room for `floats`; the contents are lost if it has to grow.
  float* reserve(std::size_t floats);

 private:
  float* data_ = nullptr;
  std::size_t bytes_ = 0;
};

constexpr int round_up(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

/// Division that rounds towards minus infinity.
constexpr int floor_div(int value, int divisor) { return (value - (value < 0 ? divisor - 1 : 0)) / divisor; }

}  // namespace partloop
