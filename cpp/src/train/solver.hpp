// A linear SVM with lower bounds on some weights, by dual coordinate descent (Hsieh et al. 2008).
//
//   minimise  |w - centre|^2 / 2 + sum over examples of cost * max(0, 1 - label * w . x)^2,  w >= lower
//
// The hinge is squared because misplaced windows cannot all be told from true ones, and the plain hinge then
// does best by scoring everything near -1.
#pragma once

#include <cstdint>
#include <vector>

namespace partloop {

/// x is `scale * bytes`, then `tail`. Only the tail's weights have a centre and bounds.
struct Example {
  std::vector<std::int8_t> bytes;
  float scale = 0;
  std::vector<float> tail;
  float squared_norm = 0;
  float label = 1, cost = 1;

  Example() = default;
  /// The length of `features` is a multiple of 8.
  Example(const std::vector<float>& features, std::vector<float> tail, float label, float cost);
};

struct TailPrior {
  std::vector<float> centre, lower;
};

/// An example in one problem. `alpha` is where the solver starts, and where it ended.
struct Term {
  const Example* example;
  float alpha = 0;
  float margin = 0;  ///< label * w . x, as of the solver's last sweep.
};

/// Stops when the duality gap is `tolerance` of the objective. `length` is that of the examples' bytes.
std::vector<float> solve(std::vector<Term>& terms, std::size_t length, const TailPrior& prior,
                         double tolerance, std::uint64_t seed);

}  // namespace partloop
