cmake_minimum_required(VERSION 3.20)
project(partloop_python LANGUAGES CXX)

add_subdirectory(cpp)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)

  file(GLOB pybind11_licence "${pybind11_DIR}/../../../../pybind11-*.dist-info/licenses/LICENSE")
  install(FILES ${pybind11_licence} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME LICENSE.pybind11
    COMPONENT python)

  add_custom_target(partloop_modules)
  function(partloop_add_module name)
    pybind11_add_module(${name} NO_EXTRAS ${ARGN})
    target_link_libraries(${name} PRIVATE partloop partloop_warnings)
    target_include_directories(${name} PRIVATE cpp/src)
    install(TARGETS ${name} DESTINATION partloop COMPONENT python)
    add_dependencies(partloop_modules ${name})
  endfunction()

  partloop_add_module(_core
    bindings/core.cpp bindings/evaluate.cpp bindings/export.cpp bindings/model.cpp bindings/kernels.cpp
    bindings/train.cpp)
  partloop_add_module(_context bindings/context.cpp)
endif()
