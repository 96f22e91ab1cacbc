#include "simd/dispatch.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "partloop/runtime.hpp"

namespace partloop {
namespace {

bool means_avx2(const std::string& name) {
  const auto known = instruction_sets();
  if (std::find(known.begin(), known.end(), name) == known.end()) {
    throw Error("this CPU cannot run the instruction set '" + name + "'; its best is '" + known.back() + "'");
  }
  return name == "avx2";
}

std::atomic<bool>& avx2_flag() {
  static std::atomic<bool> flag{[] {
    const char* forced = std::getenv("PARTLOOP_ISA");
    return means_avx2(forced && *forced ? forced : instruction_sets().back());
  }()};
  return flag;
}

}  // namespace

std::vector<std::string> instruction_sets() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return {"portable", "avx2"};
#endif
  return {"portable"};
}

bool avx2_in_use() { return avx2_flag().load(std::memory_order_relaxed); }

std::string instruction_set() { return avx2_in_use() ? "avx2" : "portable"; }

void use_instruction_set(const std::string& name) { avx2_flag() = means_avx2(name); }

}  // namespace partloop
