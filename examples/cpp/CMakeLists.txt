cmake_minimum_required(VERSION 3.20)
project(partloop_examples LANGUAGES CXX)

find_package(partloop 0.1)  # Without it, only detect_onnx is built.
if(partloop_FOUND)
  add_executable(detect_hog detect_hog.cpp)
  target_link_libraries(detect_hog PRIVATE partloop::partloop)
endif()

# conda-forge's onnxruntime-cpp environment, or an unpacked release of ONNX Runtime.
set(ONNXRUNTIME_ROOT "" CACHE PATH "Where ONNX Runtime is; without it, only detect_hog is built")
if(ONNXRUNTIME_ROOT)
  find_path(onnxruntime_headers onnxruntime_cxx_api.h REQUIRED
    HINTS ${ONNXRUNTIME_ROOT}/include PATH_SUFFIXES onnxruntime onnxruntime/core/session)
  find_library(onnxruntime_library onnxruntime REQUIRED HINTS ${ONNXRUNTIME_ROOT}/lib)

  function(add_onnxruntime_example name)
    add_executable(${name} ${name}.cpp)
    target_compile_features(${name} PRIVATE cxx_std_17)
    target_include_directories(${name} SYSTEM PRIVATE ${onnxruntime_headers})
    target_link_libraries(${name} PRIVATE ${ARGN} ${onnxruntime_library})
    # conda-forge brings newer C++ and OpenMP runtimes than the compiler's. The loader must prefer them.
    set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
    target_link_options(${name} PRIVATE LINKER:-rpath,${ONNXRUNTIME_ROOT}/lib LINKER:--allow-shlib-undefined)
  endfunction()

  add_onnxruntime_example(detect_onnx)
  if(partloop_FOUND)
    add_onnxruntime_example(detect_deep partloop::partloop)
  endif()
elseif(NOT partloop_FOUND)
  message(FATAL_ERROR "Set CMAKE_PREFIX_PATH to where partloop is installed, or set ONNXRUNTIME_ROOT")
endif()
