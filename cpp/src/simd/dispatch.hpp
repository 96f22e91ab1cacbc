// Run-time choice among the builds of a kernel.
//
// A header declares a kernel inside namespace partloop with PARTLOOP_KERNEL. Its *.kernel.cpp file defines
// it in namespace partloop::PARTLOOP_TARGET and is compiled once for each instruction set. Kernel files keep
// to raw pointers, Eigen and functions of their own: an inline function that they share with other files
// could be linked in its AVX2 form and then run on a CPU without it.
#pragma once

namespace partloop {
bool avx2_in_use();
}

#if defined(PARTLOOP_TARGET)
#define PARTLOOP_KERNEL(result, name, parameters) \
  namespace PARTLOOP_TARGET {                     \
  result name parameters;                         \
  }
#else
#if defined(__x86_64__)
#define PARTLOOP_BEST(name) (avx2_in_use() ? avx2::name : portable::name)
#else
#define PARTLOOP_BEST(name) portable::name
#endif
#define PARTLOOP_KERNEL(result, name, parameters) \
  namespace portable {                            \
  result name parameters;                         \
  }                                               \
  namespace avx2 {                                \
  result name parameters;                         \
  }                                               \
  template <class... Arguments>                   \
  result name(Arguments&&... arguments) {         \
    return PARTLOOP_BEST(name)(arguments...);     \
  }
#endif
