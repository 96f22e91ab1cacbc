// What the ONNX export needs to rebuild detection, beyond the model's own fields.
#pragma once

#include "common.hpp"

namespace partloop::bindings {

void bind_export(py::module_& module);

}  // namespace partloop::bindings
