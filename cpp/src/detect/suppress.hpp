// From scored windows to detections: box regression and non-maximum suppression.
#pragma once

#include "detect/search.hpp"
#include "partloop/detector.hpp"

namespace partloop {

/// A max-heap of windows by score.
class BestFirst {
 public:
  explicit BestFirst(std::vector<Window> windows);
  bool empty() const { return heap_.empty(); }
  const Window& best() const { return heap_.front(); }
  Window pop();
  void push(const Window& window);

 private:
  std::vector<Window> heap_;
};

/// Whether `stronger` suppresses `weaker`.
bool suppresses(const Box& stronger, const Box& weaker, float max_iou, float max_cover);

/// Whether they overlap so much that `weaker` would be suppressed after box regression too.
bool surely_suppresses(const Category& category, Effort effort, const Box& stronger, const Box& weaker);

/// Up to `count` of the best windows, none of which suppresses another.
std::vector<Window> distinct(const Search& search, std::vector<Window> windows, int count, float max_iou,
                             float max_cover = 1);

/// The inputs of box regression; the features under the root are appended if `with_features`.
std::vector<float> regression_inputs(const Box& box, const WindowFeatures& window_features,
                                     const std::vector<Box>& parts, bool with_features);

/// The unit in which regression measures offsets along a side.
inline float regression_unit(float side) { return side > 2 ? side - 1 : 1; }

/// The category's detections, best first, with `category` left at 0.
std::vector<Detection> find(const Search& search, Query query);

/// Suppresses among the detections of several searches of one photo. A positive `top` limits their number.
std::vector<Detection> merge(const Category& category, std::vector<Detection> detections, int top);

/// Leaves the best `top`, or all if it is 0, of those that reach `threshold`.
void keep_best(std::vector<Detection>& detections, float threshold, int top);

}  // namespace partloop
