cmake_minimum_required(VERSION 3.25)
project(
  deltatune
  VERSION 0.2.0
  DESCRIPTION "Autotuned, JIT-compiled inference for Qwen3.5 models"
  LANGUAGES C CXX)

option(DELTATUNE_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(DELTATUNE_WERROR "Treat warnings as errors" OFF)
set(DELTATUNE_TEST_DATA ${PROJECT_SOURCE_DIR}/tests/data CACHE STRING "Where the tests find their data")

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Before GCC 14, ASan's fake stack does not keep the 64-byte alignment that a tensor map needs.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address" AND CMAKE_CXX_COMPILER_ID STREQUAL GNU
   AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14)
  add_compile_options(--param=asan-use-after-return=0)
endif()

# The sanitizers' checks mislead GCC's flow analysis. The default build keeps this warning.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address" AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-maybe-uninitialized)
endif()

deltatune_folders(runtime support text chat model sampling device cache backend reference state jit cuda ops engine
                  profile serve api custom)
deltatune_folders(tuner terminal page version workloads search measure worker judge model bench report custom)
deltatune_folders(cli build devices plan run)
add_subdirectory(cli)
add_subdirectory(python)

if(DELTATUNE_TESTS)
  enable_testing()
  deltatune_folders(tests harness simulator api bench build chat cli compare cuda engine fuzz jit kernels model
                    drafts ops package profile python reference run sampling scheduler search state support text tune custom)
endif()

include(cmake/install.cmake)
