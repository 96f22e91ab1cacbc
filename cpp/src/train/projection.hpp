// A category's linear projection of a backbone's features onto fewer channels.
#pragma once

#include "train/job.hpp"

namespace partloop {

/// Principal components of patches in and around the objects, each scaled by its variance to the power
/// -1/4. The last channel is 1 inside the photo.
Filter learn_projection(const Job& job, int channels);

}  // namespace partloop
