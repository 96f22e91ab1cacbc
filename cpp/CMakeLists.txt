cmake_minimum_required(VERSION 3.20)
project(partloop VERSION 0.1.0 LANGUAGES CXX)

option(PARTLOOP_WERROR "Treat warnings as errors" OFF)
option(PARTLOOP_TESTS "Build the C++ tests" OFF)
option(PARTLOOP_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(PARTLOOP_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
endif()

if(SKBUILD)
  # The wheel takes Eigen from the cmeel-eigen build requirement.
  list(TRANSFORM CMAKE_PREFIX_PATH APPEND /cmeel.prefix OUTPUT_VARIABLE eigen_hints)
endif()
find_package(Eigen3 REQUIRED NO_MODULE HINTS ${eigen_hints})
find_package(OpenMP REQUIRED)

add_library(partloop_warnings INTERFACE)
target_compile_options(partloop_warnings INTERFACE -Wall -Wextra $<$<BOOL:${PARTLOOP_WERROR}>:-Werror>)

set(sources
  src/base/buffer.cpp
  src/base/parallel.cpp
  src/context/mean_field.cpp
  src/context/rescoring.cpp
  src/detect/detector.cpp
  src/detect/edge_head.cpp
  src/detect/filter_bank.cpp
  src/detect/grid_search.cpp
  src/detect/image_search.cpp
  src/detect/kernels.cpp
  src/detect/level_search.cpp
  src/detect/pyramid_search.cpp
  src/detect/matrix_nms.cpp
  src/detect/refine.cpp
  src/detect/rescore.cpp
  src/detect/search.cpp
  src/detect/star.cpp
  src/detect/suppress.cpp
  src/detect/view_search.cpp
  src/detect/views.cpp
  src/evaluate/matching.cpp
  src/features/feature_map.cpp
  src/features/grid.cpp
  src/features/neck.cpp
  src/features/picture.cpp
  src/features/pyramid.cpp
  src/model/model.cpp
  src/model/model_file.cpp
  src/simd/dispatch.cpp
  src/train/edge_gradient.cpp
  src/train/edge_training.cpp
  src/train/encoding.cpp
  src/train/job.cpp
  src/train/latent_svm.cpp
  src/train/mirror.cpp
  src/train/plan.cpp
  src/train/recipe.cpp
  src/train/reductions.cpp
  src/train/regression.cpp
  src/train/feature_store.cpp
  src/train/schedule.cpp
  src/train/solver.cpp
  src/train/trainer.cpp
  src/train/validation.cpp
  src/train/warp.cpp
)
# Compiled once for each instruction set.
set(kernels
  src/base/matrix.kernel.cpp
  src/context/factored.kernel.cpp
  src/context/network.kernel.cpp
  src/detect/score.kernel.cpp
  src/detect/spectrum.kernel.cpp
  src/features/hog.kernel.cpp
  src/features/resample.kernel.cpp
  src/train/bytes.kernel.cpp
)

function(partloop_configure target)
  target_include_directories(${target} PRIVATE include src)
  target_link_libraries(${target} PRIVATE
    $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:partloop_warnings> OpenMP::OpenMP_CXX)
  target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)
  target_compile_options(${target} PRIVATE -fno-math-errno)
endfunction()

add_library(partloop STATIC ${sources})
add_library(partloop::partloop ALIAS partloop)
partloop_configure(partloop)
target_compile_features(partloop PUBLIC cxx_std_17)
target_include_directories(partloop INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)

# Eigen is renamed for each instruction set, or the linker would mix their template instances.
function(partloop_add_kernels isa)
  add_library(partloop_${isa} OBJECT ${kernels})
  partloop_configure(partloop_${isa})
  target_compile_definitions(partloop_${isa} PRIVATE PARTLOOP_TARGET=${isa} Eigen=Eigen_${isa})
  target_compile_options(partloop_${isa} PRIVATE -ffp-contract=fast ${ARGN})
  target_sources(partloop PRIVATE $<TARGET_OBJECTS:partloop_${isa}>)
endfunction()

partloop_add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  partloop_add_kernels(avx2 -mavx2 -mfma)
endif()

if(PARTLOOP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/partloop)
write_basic_package_version_file(partloopConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS partloop EXPORT partloopTargets)
install(DIRECTORY include/partloop DESTINATION include)
install(EXPORT partloopTargets NAMESPACE partloop:: DESTINATION ${package_dir})
install(FILES partloopConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/partloopConfigVersion.cmake
  DESTINATION ${package_dir})
install(FILES ../LICENSE ../NOTICE DESTINATION share/doc/partloop)
