// The paper's pairwise term: a network that runs for every pair of regions, class and partner.
//
// Region j's partners are the rows of `other`, weighted by p_j, or else S equally weighted samples: each a
// Gumbel-softmax mixture of word vectors, which the network's linear first layer makes a mixture of rows.
#include "context/iterate.hpp"

namespace partloop::PARTLOOP_TARGET {
namespace {

using context::kPaperGeometry;
constexpr int kVectors = 2, kChunk = kVectors * kLanes;

struct Partners {
  Matrix mixtures;  // samples x classes
  Matrix vectors;   // partners x width
  Matrix weights;   // 1 x partners
};

// totals[k] += the sum over m of weights[m] * relu(inputs[k] + vectors[m]), for kRows classes from k on.
template <int kRows>
PARTLOOP_INLINE void add_activations(const Matrix& inputs, const Partners& partners, int k, Matrix& totals) {
  const auto width = inputs.cols();
  for (int h = 0; h < width; h += kLanes) {
    Vec input[kRows], total[kRows];
    PARTLOOP_UNROLL for (int r = 0; r < kRows; ++r) {
      input[r] = load(&inputs(k + r, h));
      total[r] = load(&totals(k + r, h));
    }
    for (int m = 0; m < partners.vectors.rows(); ++m) {
      const Vec vector = load(&partners.vectors(m, h)), weight = splat(partners.weights(m));
      PARTLOOP_UNROLL for (int r = 0; r < kRows; ++r) total[r] += weight * max(input[r] + vector, Vec{});
    }
    PARTLOOP_UNROLL for (int r = 0; r < kRows; ++r) store(&totals(k + r, h), total[r]);
  }
}

// With z = inputs[k] + vectors[m] and e = upstream[k] where z > 0, adds weights[m] e to by_class[k],
// e to by_partner[m] and e z to activations[m].
void add_slopes(const Matrix& inputs, const Partners& partners, const float* upstream, Matrix& by_class,
                Matrix& by_partner, Matrix& activations) {
  const auto classes = inputs.rows(), width = inputs.cols();
  for (int m = 0; m < partners.vectors.rows(); ++m) {
    const Vec weight = splat(partners.weights(m));
    for (int h = 0; h < width; h += kChunk) {
      Vec vector[kVectors], slope[kVectors] = {}, activation[kVectors] = {};
      PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) vector[v] =
          load(&partners.vectors(m, h + v * kLanes));
      const float* input = inputs.data() + h;
      float* total = by_class.data() + h;
      for (int k = 0; k < classes; ++k, input += width, total += width) {
        const Vec above = splat(upstream[k]);
        PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Vec z = load(input + v * kLanes) + vector[v], e = (Vec)((z > 0) & (IntVec)above);
          slope[v] += e;
          activation[v] += e * z;
          store(total + v * kLanes, load(total + v * kLanes) + weight * e);
        }
      }
      PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int column = h + v * kLanes;
        store(&by_partner(m, column), load(&by_partner(m, column)) + slope[v]);
        store(&activations(m, column), load(&activations(m, column)) + activation[v]);
      }
    }
  }
}

class Network {
 public:
  Network(const context::Field& field, const FieldJob& job)
      : field_(field),
        job_(job),
        own_(field.weights.own, field.classes, field.width),
        other_(field.weights.other, field.classes, field.width),
        output_(field.weights.output, field.width),
        pairs_(Geometry(job.boxes, job.count).pairs(0, job.count).leftCols<kPaperGeometry>()) {}

  float unary_weight() const { return job_.count - 1; }

  Matrix messages(int step, const Rows& scores) const {
    Matrix result = Matrix::Zero(job_.count, field_.classes), inputs, totals;
    for (int j = 0; j < job_.count; ++j) {
      check_interrupt();
      const Partners partners = partners_of(j, step, scores);
      for (int i = 0; i < job_.count; ++i) {
        if (i == j) continue;
        first_layer(i, j, inputs);
        totals.setZero(field_.classes, field_.width);
        int k = 0;
        for (; k + 6 <= field_.classes; k += 6) add_activations<6>(inputs, partners, k, totals);
        for (; k < field_.classes; ++k) add_activations<1>(inputs, partners, k, totals);
        result.row(i).noalias() += output_ * totals.transpose();
      }
    }
    return result;
  }

  Matrix backward(int step, const Rows& scores, const Matrix& gradient) const {
    const int classes = field_.classes, width = field_.width;
    Output own_gradient(job_.gradient.own, classes, width),
        other_gradient(job_.gradient.other, classes, width);
    Matrix result(job_.count, classes), inputs, by_class;
    for (int j = 0; j < job_.count; ++j) {
      check_interrupt();
      const Partners partners = partners_of(j, step, scores);
      Matrix by_partner = Matrix::Zero(partners.vectors.rows(), width), activations = by_partner;
      for (int i = 0; i < job_.count; ++i) {
        if (i == j) continue;
        first_layer(i, j, inputs);
        by_class.setZero(classes, width);
        add_slopes(inputs, partners, &gradient(i, 0), by_class, by_partner, activations);
        Eigen::RowVectorXf total = Eigen::RowVectorXf::Zero(width);
        for (int k = 0; k < classes; ++k) {
          total += by_class.row(k).cwiseProduct(output_);
          own_gradient.row(k) += by_class.row(k).cwiseProduct(output_);
        }
        Output(job_.gradient.geometry, kPaperGeometry, width).noalias() +=
            pairs_.row(i * job_.count + j).transpose() * total;
      }
      Output(job_.gradient.output, 1, width).noalias() += partners.weights * activations;
      by_partner = partners.weights.row(0).asDiagonal() * by_partner * output_.asDiagonal();
      if (field_.samples > 0) {
        other_gradient.noalias() += partners.mixtures.transpose() * by_partner;
        const Matrix by_sample = through_softmax(partners.mixtures, by_partner * other_.transpose());
        result.row(j) = by_sample.colwise().sum() / field_.temperature;
      } else {
        other_gradient += by_partner;
        result.row(j) = through_softmax(partners.weights, output_ * activations.transpose());
      }
    }
    return result;
  }

 private:
  Partners partners_of(int j, int step, const Rows& scores) const {
    const int samples = field_.samples;
    if (samples == 0) return {Matrix(), other_, softmax(scores.row(j))};
    const std::ptrdiff_t draw = j * field_.iterations + step;
    const View noise(job_.noise + draw * samples * field_.classes, samples, field_.classes);
    const Matrix mixtures = softmax((noise.rowwise() + scores.row(j)) / field_.temperature);
    return {mixtures, mixtures * other_, Matrix::Constant(1, samples, 1.f / samples)};
  }

  // All of the first layer but the partner's share: classes x width.
  void first_layer(int i, int j, Matrix& inputs) const {
    const Eigen::RowVectorXf place =
        pairs_.row(i * job_.count + j) * View(field_.weights.geometry, kPaperGeometry, field_.width);
    inputs.resize(field_.classes, field_.width);
    for (int k = 0; k < field_.classes; ++k) inputs.row(k) = own_.row(k) + place;
  }

  const context::Field& field_;
  const FieldJob& job_;
  const View own_, other_;
  const Eigen::Map<const Eigen::RowVectorXf> output_;
  const Matrix pairs_;
};

}  // namespace

double run_network_field(const context::Field& field, const FieldJob& job) {
  return iterate<Network>(field, job);
}

}  // namespace partloop::PARTLOOP_TARGET
