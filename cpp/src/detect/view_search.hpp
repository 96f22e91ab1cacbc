// Searching the views of a photo for a group of categories.
#pragma once

#include "detect/search.hpp"
#include "detect/views.hpp"

namespace partloop {

/// Fills `found` for the group's categories. `scanners`, `queries` and `found` are by category.
void search_views(const Model& model, const CategoryGroup& group,
                  const std::vector<std::shared_ptr<const Scanner>>& scanners,
                  const std::vector<Query>& queries, const std::vector<PlannedView>& views,
                  const RunBackbone& backbone, int threads, std::vector<std::vector<Detection>>& found);

}  // namespace partloop
