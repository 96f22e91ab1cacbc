#include "export.hpp"

#include "context/evidence.hpp"
#include "core.hpp"
#include "detect/edge_head.hpp"
#include "detect/grid_constants.hpp"
#include "detect/grid_search.hpp"
#include "detect/views.hpp"
#include "partloop/context.hpp"

namespace partloop::bindings {
namespace {

using namespace pybind11::literals;

py::dict grid_constants() {
  return py::dict(
      "grid_constant"_a = kGridConstant, "length_ratio"_a = kLengthRatio,
      "steps_per_length"_a = kStepsPerLength, "finest_step"_a = kFinestStep, "parts_margin"_a = kPartsMargin,
      "candidate_iou"_a = kCandidateIou, "lowest_refined"_a = kLowestRefined,
      "unrefined_spread"_a = kUnrefinedSpread, "spread_penalty"_a = kSpreadPenalty,
      "scale_tolerance"_a = kScaleTolerance, "max_patches_per_pixel"_a = kMaxPatchesPerPixel,
      "core_margin"_a = kCoreMargin, "max_cover_across_views"_a = kMaxCoverAcrossViews,
      "duplicate_iou"_a = kDuplicateIou, "decay_floor"_a = kDecayFloor, "cover_weight"_a = kCoverWeight,
      "least_share"_a = kLeastShare, "edge_margin"_a = edge::kMargin,
      "edge_prior_slope"_a = edge::kPriorSlope, "edge_outside_gain"_a = edge::kOutsideGain,
      "regions_per_category"_a = context::kRegionsPerCategory, "most_regions"_a = context::kMostEvidence,
      "log_odds_floor"_a = context::kLogOddsFloor, "rescoring_iterations"_a = context::kRescoringIterations,
      "impossible"_a = context::kImpossible);
}

std::vector<Floats> weights_of(const context::Rescoring& rescoring) {
  return {Floats({rescoring.count + 1, rescoring.width}, rescoring.own.data()),
          Floats({rescoring.count + 1, rescoring.width}, rescoring.other.data()),
          Floats({context::kGeometry, context::kHidden}, rescoring.geometry.data()),
          Floats({context::kHidden + 1, context::kGates}, rescoring.output.data())};
}

}  // namespace

void bind_export(py::module_& module) {
  module.attr("GRID_CONSTANTS") = grid_constants();
  py::class_<CategoryGroup>(module, "CategoryGroup").def_readonly("categories", &CategoryGroup::categories);
  py::class_<context::Rescoring>(module, "Rescoring")
      .def_readonly("first", &context::Rescoring::first)
      .def_readonly("count", &context::Rescoring::count)
      .def_property_readonly("weights", weights_of);

  module.def(
      "category_groups", [](const Detector& detector) { return group_categories(detector.model()); },
      "detector"_a);
  module.def(
      "tiling",
      [](const Detector& detector, const CategoryGroup& group) {
        if (!group.neck) throw Error("only categories with a neck are searched in tiles");
        const Tiling tiles = tiling(detector.model().features, group);
        return std::tuple(tiles.patch, tiles.side, tiles.overlap);
      },
      "detector"_a, "group"_a);
  module.def(
      "window_limits",
      [](const Category& category) {
        return std::tuple(shortest_side(category), category.grid.min_aspect, category.grid.max_aspect);
      },
      "category"_a);
  module.def(
      "merged_filter",
      [](const Component& component) {
        const Filter filter = merged_filter(component);
        return Floats({filter.rows, filter.cols, filter.channels}, filter.weights.data());
      },
      "component"_a);
  module.def(
      "edge_kernel_shapes",
      [](const Neck& neck) {
        std::vector<std::pair<int, int>> shapes;
        for (const Convolution& layer : edge_convolutions(edge_inputs(neck)))
          shapes.emplace_back(layer.rows, layer.width);
        return shapes;
      },
      "neck"_a);
  module.def(
      "with_components",
      [](Category category, std::vector<Component> components) {
        category.components = std::move(components);
        return category;
      },
      "category"_a, "components"_a);
  module.def(
      "rescorings", [](const Detector& detector) { return detector.model().rescorings; }, "detector"_a);
}

}  // namespace partloop::bindings
