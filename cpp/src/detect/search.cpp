#include "detect/search.hpp"

#include "base/geometry.hpp"
#include "detect/grid_search.hpp"
#include "detect/pyramid_search.hpp"

namespace partloop {

bool Query::admits(const Box& box) const {
  return has_area(box) && std::none_of(avoid.begin(), avoid.end(), [&](const Exclusion& exclusion) {
           return iou(box, exclusion.box) > exclusion.max_iou ||
                  intersection(box, exclusion.box) > exclusion.max_cover * box.area();
         });
}

std::unique_ptr<Scanner> make_scanner(Features features, const Category& category) {
  return features == Features::kHog ? make_pyramid_scanner(category) : make_grid_scanner(category);
}

}  // namespace partloop
