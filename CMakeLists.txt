cmake_minimum_required(VERSION 3.25)
project(
  deltatune
  VERSION 0.1.0
  DESCRIPTION "Autotuned, JIT-compiled prefill for Qwen3.5 models"
  LANGUAGES C CXX)

option(DELTATUNE_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(DELTATUNE_WERROR "Treat warnings as errors" OFF)
set(DELTATUNE_TEST_DATA ${PROJECT_SOURCE_DIR}/tests/data CACHE STRING "Where the tests find their data")

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

if(DELTATUNE_TESTS)
  enable_testing()
endif()

file(GLOB modules CONFIGURE_DEPENDS runtime/*/CMakeLists.txt tuner/*/CMakeLists.txt)
if(DELTATUNE_TESTS)
  file(GLOB test_modules CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
endif()
foreach(module IN LISTS modules test_modules)
  cmake_path(GET module PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

include(cmake/install.cmake)
