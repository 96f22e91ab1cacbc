// Left-right mirror images. Each is its own inverse, and applies to weights as it does to features.
#pragma once

#include "partloop/model.hpp"

namespace partloop {

/// Mirrors packed cells of the shape of `like`, in place. Deep channels are not permuted.
void mirror_cells(Features features, const Filter& like, float* cells);

/// Mirrors the inputs of box regression, or one row of its weights, in place.
void mirror_regression_inputs(Features features, const Component& component, float* inputs,
                              std::size_t count);

Component mirror(Features features, Component component);

}  // namespace partloop
