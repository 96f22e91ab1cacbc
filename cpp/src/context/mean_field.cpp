// Checks the arguments, and shares the photos among threads.
#include <algorithm>
#include <numeric>
#include <string>

#include "base/buffer.hpp"
#include "base/parallel.hpp"
#include "context/mean_field.kernel.hpp"
#include "partloop/runtime.hpp"

namespace partloop::context {
namespace {

// Photos are summed in this many fixed groups, so that the number of threads cannot change the rounding.
constexpr int kGroups = 8;

void check(const Field& field, const Regions& regions) {
  if (field.classes < 1) throw Error("a field needs at least one class");
  if (field.width < 1 || field.width % kGates != 0) throw Error("a field's width must be a multiple of 16");
  if (field.iterations < 0 || field.iterations > 100) throw Error("iterations must be from 0 to 100");
  if (field.samples < 0 || !(field.temperature > 0)) throw Error("samples and temperature must be positive");
  if (field.samples > 0 && (field.form != Form::kNetwork || !regions.noise)) {
    throw Error("sampling needs the paper's form and Gumbel noise");
  }
  for (int photo = 0; photo < regions.photos; ++photo) {
    const long long count = static_cast<long long>(regions.starts[photo + 1]) - regions.starts[photo];
    if (count < 0 || count > kMaxRegions) {
      throw Error("a photo may have up to " + std::to_string(kMaxRegions) + " regions, not " +
                  std::to_string(count));
    }
  }
}

double run(const Field& field, const Regions& regions, int photo, const float* targets, float* out,
           const Weights<float>& gradient) {
  const std::ptrdiff_t first = regions.starts[photo], offset = first * field.classes;
  const FieldJob job{regions.starts[photo + 1] - regions.starts[photo],
                     regions.boxes + 4 * first,
                     regions.unary + offset,
                     regions.noise + offset * field.iterations * field.samples,
                     targets ? targets + offset : nullptr,
                     out + offset,
                     gradient};
  if (job.count == 0) return 0;
  return field.form == Form::kFactored ? run_factored_field(field, job) : run_network_field(field, job);
}

}  // namespace

std::array<std::size_t, 4> weight_counts(const Field& field) {
  const std::size_t width = field.width, by_class = field.classes * width;
  if (field.form == Form::kNetwork) return {by_class, by_class, kPaperGeometry * width, width};
  return {by_class, by_class, kGeometry * kHidden, (kHidden + 1) * kGates};
}

void infer(const Field& field, const Regions& regions, float* scores, int threads) {
  check(field, regions);
  parallel_for(regions.photos, threads, [&](int photo) { run(field, regions, photo, nullptr, scores, {}); });
}

double loss_and_gradient(const Field& field, const Regions& regions, const float* targets,
                         float* unary_gradient, const Weights<float>& gradient, int threads) {
  check(field, regions);
  const auto counts = weight_counts(field);
  // Aligned, since Eigen rounds differently where it has to start with single values.
  std::array<std::array<Buffer, 4>, kGroups> sums;
  std::array<double, kGroups> losses{};
  parallel_for(kGroups, threads, [&](int group) {
    auto& sum = sums[group];
    for (int part = 0; part < 4; ++part) std::fill_n(sum[part].reserve(counts[part]), counts[part], 0.f);
    const Weights<float> into{sum[0].data(), sum[1].data(), sum[2].data(), sum[3].data()};
    for (int photo = group; photo < regions.photos; photo += kGroups) {
      check_interrupt();
      losses[group] += run(field, regions, photo, targets, unary_gradient, into);
    }
  });

  float* const totals[] = {gradient.own, gradient.other, gradient.geometry, gradient.output};
  for (int part = 0; part < 4; ++part) {
    std::fill_n(totals[part], counts[part], 0.f);
    for (const auto& sum : sums) {
      std::transform(totals[part], totals[part] + counts[part], sum[part].data(), totals[part],
                     std::plus<>());
    }
  }
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

}  // namespace partloop::context
