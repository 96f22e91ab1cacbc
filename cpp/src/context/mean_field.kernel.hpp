// Mean field on the regions of one photo.
#pragma once

#include "partloop/context.hpp"
#include "simd/dispatch.hpp"

namespace partloop {

/// One photo's part of `context::Regions`, and where its results go.
struct FieldJob {
  int count;
  const float *boxes, *unary, *noise;
  const float* targets;  ///< If null, `out` receives the scores; otherwise the unary gradient.
  float* out;
  context::Weights<float> gradient;  ///< Added to.
};

/// Both return the loss, or 0 if there are no targets.
PARTLOOP_KERNEL(double, run_factored_field, (const context::Field& field, const FieldJob& job))
PARTLOOP_KERNEL(double, run_network_field, (const context::Field& field, const FieldJob& job))

}  // namespace partloop
