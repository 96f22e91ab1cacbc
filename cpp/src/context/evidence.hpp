// The limits of a photo's evidence for rescoring, which the ONNX export also reads.
#pragma once

#include <cstddef>

namespace partloop::context {

constexpr std::size_t kMostEvidence = 100;  ///< Regions, over all categories.
constexpr float kImpossible = -1e4f;        ///< A region's score for the other categories.

}  // namespace partloop::context
