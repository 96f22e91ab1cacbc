// The factored pairwise term. Each region sends one vector, whatever the number of classes.
#include "context/iterate.hpp"

namespace partloop::PARTLOOP_TARGET {
namespace {

using context::kGates, context::kGeometry, context::kHidden;
using Gate = Eigen::Array<float, 1, kGates>;
using Gates = Eigen::Map<Eigen::Array<float, Eigen::Dynamic, kGates, Eigen::RowMajor>>;
constexpr float kMessageWeight = 2;
constexpr float kMostLogGate = 20;  // Prevents overflow and slow denormals in the products.

// out = in times weights, plus `bias` if there is one. At these sizes Eigen's product spends most of its time
// on packing.
template <int kRows, int kVectors>
PARTLOOP_INLINE void multiply_tile(const float* in, std::ptrdiff_t row_step, std::ptrdiff_t step, int depth,
                                   const float* weights, int cols, const float* bias, float* out) {
  Vec sums[kRows][kVectors];
  PARTLOOP_UNROLL for (int r = 0; r < kRows; ++r) {
    PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = bias ? load(bias + v * kLanes) : Vec{};
  }
  for (int d = 0; d < depth; ++d) {
    PARTLOOP_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec value = splat(in[r * row_step + d * step]);
      PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] +=
          value * load(weights + d * cols + v * kLanes);
    }
  }
  PARTLOOP_UNROLL for (int r = 0; r < kRows; ++r) {
    PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) store(out + r * cols + v * kLanes, sums[r][v]);
  }
}

// `cols` is a multiple of 16.
template <class Input>
void multiply(const Input& in, const float* weights, int cols, const float* bias, float* out) {
  for (Eigen::Index row = 0; row < in.rows();) {
    const bool whole = row + 5 <= in.rows();
    for (int col = 0; col < cols; col += 2 * kLanes) {
      const auto tile = [&](auto kernel) __attribute__((always_inline)) {
        multiply_tile<decltype(kernel)::value, 2>(in.data() + row * in.rowStride(), in.rowStride(),
                                                  in.colStride(), in.cols(), weights + col, cols,
                                                  bias ? bias + col : nullptr, out + row * cols + col);
      };
      whole ? tile(std::integral_constant<int, 5>()) : tile(std::integral_constant<int, 1>());
    }
    row += whole ? 5 : 1;
  }
}

class Factored {
 public:
  Factored(const context::Field& field, const FieldJob& job)
      : field_(field),
        job_(job),
        count_(job.count),
        own_(field.weights.own, field.classes, field.width),
        other_(field.weights.other, field.classes, field.width),
        geometry_(job.boxes, job.count),
        gates_(count_ * count_, kGates),
        sent_(field.iterations * count_, field.width),
        received_(sent_.rows(), field.width) {
    const float* output = field.weights.output;
    for (int i = 0; i < count_; ++i) {
      multiply(hidden(geometry_.pairs(i, 1)), output, kGates, output + kHidden * kGates,
               &gates_(i * count_, 0));
      auto gates = gates_of(i);
      gates = gates.max(-kMostLogGate).min(kMostLogGate).exp();
      gates.row(i).setZero();
      const Gate share = (1 + gates.colwise().sum()).inverse();
      gates.rowwise() *= share;
    }
  }

  float unary_weight() const { return 1; }

  Matrix messages(int step, const Rows& scores) {
    multiply(softmax(scores), other_.data(), field_.width, nullptr, at(sent_, step).data());
    gather(at(sent_, step), count_, 1, at(received_, step).data());
    return at(received_, step) * own_.transpose();
  }

  Matrix backward(int step, const Rows& scores, const Matrix& gradient) {
    Output(job_.gradient.own, field_.classes, field_.width).noalias() +=
        gradient.transpose() * at(received_, step);
    at(received_, step).noalias() = gradient * own_;  // From here on it holds its own gradient.
    Matrix sent_gradient(count_, field_.width);
    gather(at(received_, step), 1, count_, sent_gradient.data());
    if (step == 0) backward_gates();

    const Matrix beliefs = softmax(scores);
    Output(job_.gradient.other, field_.classes, field_.width).noalias() +=
        beliefs.transpose() * sent_gradient;
    return through_softmax(beliefs, sent_gradient * other_.transpose());
  }

 private:
  Output at(Matrix& steps, int step) const { return {&steps(step * count_, 0), count_, steps.cols()}; }

  Gates gates_of(int i) { return {&gates_(i * count_, 0), count_, kGates}; }

  Matrix hidden(const Geometry::Pairs& pairs) const {
    Matrix sums(pairs.rows(), kHidden);
    multiply(pairs, field_.weights.geometry, kHidden, nullptr, sums.data());
    sums = sums.cwiseMax(0.f);
    return sums;
  }

  // out[i] = b times the sum over j of from[j], gated by row i * i_step + j * j_step of the gates.
  void gather(const Output& from, int i_step, int j_step, float* out) const {
    for (int i = 0; i < count_; ++i) {
      for (int d = 0; d < field_.width; d += kGates) {
        Gate total = Gate::Zero();
        for (int j = 0; j < count_; ++j) {
          total +=
              Gate::Map(&gates_(i * i_step + j * j_step, 0)) * Gate::Map(from.data() + j * field_.width + d);
        }
        Gate::Map(out + i * field_.width + d) = kMessageWeight * total;
      }
    }
  }

  // The gates serve every step, so their gradient is taken once, when all the steps' gradients are known.
  void backward_gates() {
    const View output(field_.weights.output, kHidden, kGates);
    Output output_gradient(job_.gradient.output, kHidden + 1, kGates);
    constexpr int kBlock = 16;  // Regions at a time, which bounds the memory.
    for (int first = 0; first < count_; first += kBlock) {
      const int block = min(kBlock, count_ - first);
      Matrix gradient(block * count_, kGates);
      for (int pair = 0; pair < gradient.rows(); ++pair) {
        const int i = first + pair / count_, j = pair % count_;
        Gate total = Gate::Zero();
        for (int row = 0; i != j && row < sent_.rows(); row += count_) {
          for (int d = 0; d < field_.width; d += kGates) {
            total += Gate::Map(&received_(row + i, d)) * Gate::Map(&sent_(row + j, d));
          }
        }
        Gate::Map(&gradient(pair, 0)) = kMessageWeight * total;
      }
      for (int i = 0; i < block; ++i) {
        Gates of_logs(&gradient(i * count_, 0), count_, kGates);
        const Gate mean = (of_logs * gates_of(first + i)).colwise().sum();
        of_logs = (of_logs.rowwise() - mean) * gates_of(first + i);
      }
      const Geometry::Pairs pairs = geometry_.pairs(first, block);
      const Matrix active = hidden(pairs);
      output_gradient.topRows(kHidden).noalias() += active.transpose() * gradient;
      output_gradient.row(kHidden) += gradient.colwise().sum();
      Matrix inner = gradient * output.transpose();
      for (Eigen::Index k = 0; k < inner.size(); k += kLanes) {
        store(inner.data() + k, load(active.data() + k) > 0 ? load(inner.data() + k) : Vec{});
      }
      Output(job_.gradient.geometry, kGeometry, kHidden).noalias() += pairs.transpose() * inner;
    }
  }

  const context::Field& field_;
  const FieldJob& job_;
  const int count_;
  const View own_, other_;
  const Geometry geometry_;
  Matrix gates_;            // phi, a row for each pair
  Matrix sent_, received_;  // a row for each step and region
};

}  // namespace

double run_factored_field(const context::Field& field, const FieldJob& job) {
  return iterate<Factored>(field, job);
}

}  // namespace partloop::PARTLOOP_TARGET
