// What every binding needs: arrays in and out, and work without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>

#include "partloop/runtime.hpp"

namespace py = pybind11;

namespace partloop::bindings {

using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;

/// Runs `work` with the GIL released; Ctrl-C stops it.
template <class Work>
auto without_gil(Work&& work) {
  using Clock = std::chrono::steady_clock;
  const py::gil_scoped_release released;
  const InterruptScope scope([last = Clock::now()]() mutable {
    if (Clock::now() - last < std::chrono::milliseconds(100)) return;
    const py::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    last = Clock::now();
  });
  return work();
}

/// Makes this module raise partloop::Error as PartloopError.
inline void translate_errors() {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const auto message = py::bytes(error.what()).attr("decode")("utf-8", "replace");
      py::set_error(py::module_::import("partloop.errors").attr("PartloopError"), message);
    }
  });
}

inline void require_axes(const py::array& array, int axes, const std::string& name) {
  if (array.ndim() != axes) {
    throw Error(name + " must have " + std::to_string(axes) + " axes, not " + std::to_string(array.ndim()));
  }
}

}  // namespace partloop::bindings
