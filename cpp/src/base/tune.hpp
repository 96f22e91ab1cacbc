#pragma once
#include <cstdlib>
inline float tune_env(const char* n, float d) {
  const char* v = std::getenv(n);
  return v ? std::atof(v) : d;
}
#define TUNE(n, d)                               \
  ([] {                                          \
    static const float v = tune_env("T_" #n, d); \
    return v;                                    \
  }())
