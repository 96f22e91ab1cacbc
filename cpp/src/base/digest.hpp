// A 64-bit FNV-1a hash, for checksums and cache keys.
#pragma once

#include <cstddef>
#include <cstdint>

namespace partloop {

inline std::uint64_t digest(const void* data, std::size_t size, std::uint64_t state = 0xcbf29ce484222325) {
  const auto* bytes = static_cast<const unsigned char*>(data);
  for (std::size_t i = 0; i < size; ++i) state = (state ^ bytes[i]) * 0x100000001b3;
  return state;
}

}  // namespace partloop
