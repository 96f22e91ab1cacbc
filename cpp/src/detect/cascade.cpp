#include "detect/cascade.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace partloop {
namespace {

constexpr int kFewestProbes = 3;

void replace_guess(const LevelSearch& level, const Part& guess, const Part& part,
                   std::vector<Window>& windows) {
  Buffer scratch;
  for (Window& window : windows) {
    window.score -=
        level.response(guess.filter, window.x + guess.anchor_x, window.y + guess.anchor_y, scratch);
  }
  level.add_part(part, windows);
}

// After each number of parts, the norm of the filters still to come. The sketch's error grows with it.
std::vector<double> remaining_norms(const Component& component) {
  std::vector<double> norms(component.parts.size() + 1);
  for (std::size_t k = component.parts.size(); k-- > 0;) {
    const Filter& filter = component.parts[k].filter;
    norms[k] = std::sqrt(norms[k + 1] * norms[k + 1] + dot(filter, cells_of(filter)) + 1e-12);
  }
  return norms;
}

}  // namespace

std::vector<Part> guesses(const Component& component) {
  std::vector<Part> all;
  for (const Part& part : component.parts) all.push_back(shrink(part, component.root));
  return all;
}

void complete(const LevelSearch& level, const std::vector<Part>& guesses, const std::vector<float>& floors,
              std::vector<Window>& windows) {
  for (std::size_t k = 0; k < guesses.size(); ++k) {
    replace_guess(level, guesses[k], level.component.parts[k], windows);
    const auto hopeless = [&](const Window& window) { return !(window.score >= floors[k + 1]); };
    windows.erase(std::remove_if(windows.begin(), windows.end(), hopeless), windows.end());
  }
}

Probe probe(const LevelSearch& level, const std::vector<Part>& guesses, Window sketched) {
  std::vector<Window> one{sketched};
  std::vector<float> stages{sketched.score};
  for (std::size_t k = 0; k < guesses.size(); ++k) {
    replace_guess(level, guesses[k], level.component.parts[k], one);
    stages.push_back(one[0].score);
  }
  return {one[0], std::move(stages)};
}

std::vector<std::vector<float>> floors(const Category& category, const std::vector<Probe>& probes,
                                       float threshold, float deviations) {
  const std::size_t components = category.components.size();
  std::vector<std::vector<double>> gains(components), norms(components);
  std::vector<int> counts(components);
  std::size_t stages = 0;
  for (std::size_t c = 0; c < components; ++c) {
    norms[c] = remaining_norms(category.components[c]);
    gains[c].resize(norms[c].size());
    stages = std::max(stages, norms[c].size());
  }
  for (const Probe& probe : probes) ++counts[probe.window.component];
  if (*std::min_element(counts.begin(), counts.end()) < kFewestProbes) return {};

  const auto each_gain = [&](auto use) {
    for (const Probe& probe : probes) {
      for (std::size_t k = 0; k + 1 < probe.stages.size(); ++k) {
        use(probe.window.component, k, probe.window.score - probe.stages[k]);
      }
    }
  };
  each_gain([&](int c, std::size_t k, double gain) { gains[c][k] += gain / counts[c]; });
  // The components have too few probes each for a variance, so they share one, in units of their norms.
  std::vector<double> squares(stages), freedom(stages);
  each_gain([&](int c, std::size_t k, double gain) {
    squares[k] += std::pow((gain - gains[c][k]) / norms[c][k], 2);
    freedom[k] += 1 - 1.0 / counts[c];
  });

  std::vector<std::vector<float>> all(components);
  for (std::size_t c = 0; c < components; ++c) {
    for (std::size_t k = 0; k + 1 < norms[c].size(); ++k) {
      const double spread = norms[c][k] * std::sqrt(squares[k] / freedom[k] * (1 + 1.0 / counts[c]));
      all[c].push_back(static_cast<float>(threshold - gains[c][k] - deviations * spread));
    }
    all[c].push_back(threshold);
  }
  return all;
}

}  // namespace partloop
