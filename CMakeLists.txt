cmake_minimum_required(VERSION 3.20)
project(partloop_python LANGUAGES CXX)

add_subdirectory(cpp)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)

  function(partloop_add_module name)
    pybind11_add_module(${name} NO_EXTRAS ${ARGN})
    target_link_libraries(${name} PRIVATE partloop partloop_warnings)
    target_include_directories(${name} PRIVATE cpp/src)
    install(TARGETS ${name} DESTINATION partloop)
  endfunction()

  partloop_add_module(_core bindings/core.cpp bindings/model.cpp bindings/kernels.cpp bindings/train.cpp)
endif()
