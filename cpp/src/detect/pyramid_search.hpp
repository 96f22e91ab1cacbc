// Searching a HOG pyramid.
//
// Neighbouring levels see nearly the same picture. So the default scores every window on every third level,
// and on the levels between only those next to a window that scored within a margin of the threshold.
#pragma once

#include "detect/search.hpp"

namespace partloop {

std::unique_ptr<Scanner> make_pyramid_scanner(const Category& category);

/// The finest level that the category needs, for its parts, to find objects down to `smallest`.
int first_level(const Category& category, int width, int height, int interval, float smallest);

}  // namespace partloop
