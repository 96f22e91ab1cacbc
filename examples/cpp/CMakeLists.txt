cmake_minimum_required(VERSION 3.20)
project(partloop_examples LANGUAGES CXX)

find_package(partloop 0.1 REQUIRED)

add_executable(detect_hog detect_hog.cpp)
target_link_libraries(detect_hog PRIVATE partloop::partloop)

# conda-forge's onnxruntime-cpp environment, or an unpacked release of ONNX Runtime.
set(ONNXRUNTIME_ROOT "" CACHE PATH "Where ONNX Runtime is; without it, detect_deep is not built")
if(ONNXRUNTIME_ROOT)
  find_path(onnxruntime_headers onnxruntime_cxx_api.h REQUIRED
    HINTS ${ONNXRUNTIME_ROOT}/include PATH_SUFFIXES onnxruntime onnxruntime/core/session)
  find_library(onnxruntime_library onnxruntime REQUIRED HINTS ${ONNXRUNTIME_ROOT}/lib)

  add_executable(detect_deep detect_deep.cpp)
  target_include_directories(detect_deep SYSTEM PRIVATE ${onnxruntime_headers})
  target_link_libraries(detect_deep PRIVATE partloop::partloop ${onnxruntime_library})
  # conda-forge brings newer C++ and OpenMP runtimes than the compiler's. The loader must prefer them.
  set_target_properties(detect_deep PROPERTIES SKIP_BUILD_RPATH ON)
  target_link_options(detect_deep PRIVATE LINKER:-rpath,${ONNXRUNTIME_ROOT}/lib LINKER:--allow-shlib-undefined)
endif()
