// Searching a HOG pyramid.
#pragma once

#include "detect/search.hpp"

namespace partloop {

std::unique_ptr<Scanner> make_pyramid_scanner(const Category& category);

/// The finest level that the category needs, for its parts, to find objects down to `smallest`.
int first_level(const Category& category, int width, int height, int interval, float smallest);

}  // namespace partloop
