#include "train/solver.hpp"

#include <algorithm>
#include <numeric>

#include "base/parallel.hpp"
#include "train/bytes.kernel.hpp"
#include "train/random.hpp"

namespace partloop {
namespace {

double loss(const Term& term) {
  const double slack = std::max(0.f, 1 - term.margin);
  return term.example->cost * slack * slack;
}

class Dual {
 public:
  Dual(std::size_t length, const TailPrior& prior)
      : length_(length), prior_(prior), weights_(length + prior.centre.size()), unbounded_(prior.centre) {
    bound_tail();
  }

  void add(const Example& example, float alpha) {
    const float step = alpha * example.label;
    add_bytes(example.bytes.data(), length_, step * example.scale, weights_.data());
    for (std::size_t i = 0; i < unbounded_.size(); ++i) unbounded_[i] += step * example.tail[i];
    bound_tail();
  }

  // Optimises one coordinate, and returns its share of the duality gap before the step.
  double step(Term& term) {
    const Example& example = *term.example;
    const float head = example.scale * dot_bytes(example.bytes.data(), length_, weights_.data());
    term.margin = example.label * std::inner_product(example.tail.begin(), example.tail.end(),
                                                     weights_.begin() + length_, head);
    const float slack = 1 - term.margin;
    const float softness = 0.5f / std::max(example.cost, 1e-12f);
    const double gap = loss(term) - term.alpha * (slack - softness * term.alpha / 2);
    const float alpha =
        std::max(0.f, term.alpha + (slack - softness * term.alpha) / (example.squared_norm + softness));
    if (alpha != term.alpha) add(example, alpha - term.alpha);
    term.alpha = alpha;
    return gap;
  }

  double regulariser() const {
    double total = std::inner_product(weights_.begin(), weights_.begin() + length_, weights_.begin(), 0.0);
    for (std::size_t i = 0; i < unbounded_.size(); ++i) {
      const double offset = weights_[length_ + i] - prior_.centre[i];
      total += offset * offset;
    }
    return total / 2;
  }

  const std::vector<float>& weights() const { return weights_; }

 private:
  void bound_tail() {
    for (std::size_t i = 0; i < unbounded_.size(); ++i)
      weights_[length_ + i] = std::max(unbounded_[i], prior_.lower[i]);
  }

  std::size_t length_;
  const TailPrior& prior_;
  std::vector<float> weights_, unbounded_;
};

}  // namespace

Example::Example(const std::vector<float>& features, std::vector<float> tail, float label, float cost)
    : bytes(features.size()), tail(std::move(tail)), label(label), cost(cost) {
  scale = quantise(features.data(), features.size(), bytes.data());
  squared_norm = std::inner_product(this->tail.begin(), this->tail.end(), this->tail.begin(),
                                    1e-12f + scale * scale * square_bytes(bytes.data(), bytes.size()));
}

std::vector<float> solve(std::vector<Term>& terms, std::size_t length, const TailPrior& prior,
                         double tolerance, std::uint64_t seed) {
  constexpr int kMaxRounds = 200, kMaxInnerSweeps = 20;
  Dual dual(length, prior);
  std::vector<Term*> all, active;
  for (Term& term : terms) {
    if (term.alpha > 0) dual.add(*term.example, term.alpha);
    all.push_back(&term);
  }
  Random random(seed);
  // Visits the terms in a new order, and drops those that lie well outside the margin.
  const auto sweep = [&](std::vector<Term*>& some) {
    check_interrupt();
    random.shuffle(some);
    double gap = 0;
    for (Term* term : some) gap += dual.step(*term);
    const auto inactive = [](const Term* term) { return term->alpha == 0 && term->margin > 1.05f; };
    some.erase(std::remove_if(some.begin(), some.end(), inactive), some.end());
    return gap;
  };

  for (int round = 0; round < kMaxRounds; ++round) {
    const double gap = sweep(active = all);
    double objective = dual.regulariser();
    for (const Term& term : terms) objective += loss(term);
    if (gap <= tolerance * objective) break;
    const double goal = std::max(tolerance * objective / 2, gap / 20);
    for (int inner = 0; inner < kMaxInnerSweeps && sweep(active) > goal;) ++inner;
  }
  return dual.weights();
}

}  // namespace partloop
