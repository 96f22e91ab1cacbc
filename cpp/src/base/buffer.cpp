#include "base/buffer.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <map>
#include <new>
#include <utility>

namespace partloop {
namespace {

#if defined(__SANITIZE_ADDRESS__)
constexpr std::size_t kKeptBytes = 0;  // Reuse would hide overruns.
#else
constexpr std::size_t kKeptBytes = std::size_t{64} << 20;
#endif
constexpr std::size_t kSmallestKept = std::size_t{32} << 10;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

struct Pool {
  std::multimap<std::size_t, float*> free;
  std::size_t bytes = 0;

  void clear() {
    for (const auto& block : free) std::free(block.second);
    free.clear();
    bytes = 0;
  }
  ~Pool();
};

// A static Buffer may be destroyed after its thread's pool.
thread_local bool pool_ended = false;
thread_local Pool pool;

Pool::~Pool() {
  clear();
  pool_ended = true;
}

}  // namespace

Buffer::Buffer(std::size_t floats) : bytes_(((floats + kSlack) * sizeof(float) + 63) / 64 * 64) {
  if (bytes_ >= kSmallestKept && !pool_ended) {
    const auto kept = pool.free.lower_bound(bytes_);
    if (kept != pool.free.end() && kept->first <= 8 * bytes_) {
      bytes_ = kept->first;
      data_ = kept->second;
      pool.bytes -= bytes_;
      pool.free.erase(kept);
      return;
    }
  }
  const bool huge = bytes_ >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : 64, bytes_) != 0) throw std::bad_alloc();
  if (huge) madvise(memory, bytes_, MADV_HUGEPAGE);
  data_ = static_cast<float*>(memory);
}

Buffer::Buffer(Buffer&& other) noexcept
    : data_(std::exchange(other.data_, nullptr)), bytes_(std::exchange(other.bytes_, 0)) {}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Buffer::~Buffer() {
  if (bytes_ < kSmallestKept || bytes_ > kKeptBytes || pool_ended) {
    std::free(data_);
    return;
  }
  if (pool.bytes + bytes_ > kKeptBytes) pool.clear();
  pool.free.emplace(bytes_, data_);
  pool.bytes += bytes_;
}

float* Buffer::reserve(std::size_t floats) {
  if ((floats + kSlack) * sizeof(float) > bytes_) *this = Buffer(floats);
  return data_;
}

}  // namespace partloop
