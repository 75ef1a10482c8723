# Builds by itself against an installed deltatune: cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(deltatune_examples LANGUAGES C CXX)

if(NOT TARGET deltatune::deltatune)
  find_package(deltatune 0.1 REQUIRED)
endif()

add_executable(example_cpp generate.cpp)
target_link_libraries(example_cpp PRIVATE deltatune::deltatune)

add_executable(example_c generate.c)
target_link_libraries(example_c PRIVATE deltatune::deltatune)
