include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

deltatune_module(
  simulator
  SOURCES tma.cpp device.cpp host_compiler.cpp processor.cpp scheduler.cpp tensor_cores.cpp
  USES dt_device dt_jit Boost::context ${CMAKE_DL_LIBS})
target_compile_options(dt_simulator PRIVATE -O3)

# Only to notice that they changed.
deltatune_embed(dt_simulator twin_files tests/simulator/twins/* tests/simulator/machine.hpp)

# Kernels take the build's sanitizers, but for the checks of the stack, which is a fiber's.
string(REGEX MATCHALL "-f(no-)?sanitize[^ ]*" sanitizers "${CMAKE_CXX_FLAGS}")
if(sanitizers AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND sanitizers --param=asan-stack=0)
endif()
list(JOIN sanitizers " " sanitizers)
set(includes "-I'${CMAKE_CURRENT_SOURCE_DIR}/twins' -I'${PROJECT_SOURCE_DIR}'")
set(options "-std=c++20 -O1 -shared -fPIC -fvisibility=hidden -fno-strict-aliasing ${sanitizers}")
target_compile_definitions(
  dt_simulator PRIVATE DELTATUNE_SIMULATOR_COMPILE="'${CMAKE_CXX_COMPILER}' ${options} ${includes}"
                      DELTATUNE_SIMULATOR_CACHE="${DELTATUNE_TEST_CACHE}/host-${CMAKE_CXX_COMPILER_VERSION}")

deltatune_module(on_device SOURCES on_device.cpp USES dt_cuda dt_simulator GTest::gtest)

add_library(kernels_on_twins OBJECT kernels.cpp)
deltatune_configure(kernels_on_twins)
target_include_directories(kernels_on_twins BEFORE PRIVATE twins)
target_compile_definitions(kernels_on_twins PRIVATE DT_SM=80)
target_compile_options(kernels_on_twins PRIVATE -O0)

deltatune_test(simulator SOURCES faults_test.cpp USES dt_simulator)
