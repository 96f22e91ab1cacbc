#include "base/buffer.hpp"

#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <new>
#include <utility>

namespace partloop {
namespace {

#if defined(__SANITIZE_ADDRESS__)
constexpr std::size_t kKeptBytes = 0;  // Reuse would hide overruns.
#else
constexpr std::size_t kKeptBytes = Buffer::kPoolBytes;
#endif
constexpr std::size_t kSmallestKept = std::size_t{32} << 10;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

// A fixed array, so that returning a block never allocates.
struct Pool {
  struct Block {
    float* data;
    std::size_t bytes;
  };
  std::array<Block, 128> blocks{};
  std::size_t count = 0, bytes = 0;

  // Removes the smallest block of `wanted` to 8 * `wanted` bytes. Its data is null if there is none.
  Block take(std::size_t wanted) noexcept {
    Block* best = nullptr;
    for (Block* block = blocks.data(); block != blocks.data() + count; ++block) {
      if (block->bytes >= wanted && (!best || block->bytes <= best->bytes)) best = block;
    }
    if (!best || best->bytes > 8 * wanted) return {};
    bytes -= best->bytes;
    return std::exchange(*best, blocks[--count]);
  }

  void put(const Block& block) noexcept {
    if (count == blocks.size() || bytes + block.bytes > kKeptBytes) clear();
    blocks[count++] = block;
    bytes += block.bytes;
  }

  void clear() noexcept {
    while (count > 0) std::free(blocks[--count].data);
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
    if (const Pool::Block block = pool.take(bytes_); block.data) {
      data_ = block.data;
      bytes_ = block.bytes;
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
  pool.put({data_, bytes_});
}

float* Buffer::reserve(std::size_t floats) {
  if ((floats + kSlack) * sizeof(float) > bytes_) *this = Buffer(floats);
  return data_;
}

}  // namespace partloop
