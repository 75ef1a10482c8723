set(DELTATUNE_TEST_CACHE ${PROJECT_BINARY_DIR}/cache CACHE PATH "Where the tests keep compiled kernels")

# What every target of this project is compiled with.
function(deltatune_configure target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                                           $<$<BOOL:${DELTATUNE_WERROR}>:-Werror>)
  set_target_properties(
    ${target}
    PROPERTIES CXX_EXTENSIONS OFF
               CXX_VISIBILITY_PRESET hidden
               VISIBILITY_INLINES_HIDDEN ON
               POSITION_INDEPENDENT_CODE ON
               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

# One folder's internal library: deltatune_module(NAME SOURCES ... USES ...) makes dt_NAME.
function(deltatune_module name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_library(dt_${name} STATIC ${arg_SOURCES})
  deltatune_configure(dt_${name})
  target_link_libraries(dt_${name} PUBLIC ${arg_USES})
endfunction()

# One folder's tests: deltatune_test(NAME SOURCES ... USES ...) makes NAME_test.
# Tests whose name contains "Gpu" carry the label `gpu`, and others with "Slow" in it the label `slow`.
function(deltatune_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  include(GoogleTest)
  add_executable(${name}_test ${arg_SOURCES})
  deltatune_configure(${name}_test)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} dt_test_main)
  target_compile_options(${name}_test PRIVATE -O0)
  target_compile_definitions(${name}_test PRIVATE DELTATUNE_TEST_DATA="${DELTATUNE_TEST_DATA}")
  set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
  gtest_discover_tests(${name}_test TEST_FILTER "-*Gpu*:*Slow*" ${discovery})
  gtest_discover_tests(${name}_test TEST_FILTER "*Slow*-*Gpu*" ${discovery} PROPERTIES LABELS slow)
  gtest_discover_tests(${name}_test TEST_FILTER "*Gpu*" ${discovery} PROPERTIES LABELS gpu RESOURCE_LOCK gpu)
endfunction()

# deltatune_folders(PARENT NAME...) adds each PARENT/NAME.
function(deltatune_folders parent)
  foreach(name IN LISTS ARGN)
    add_subdirectory(${parent}/${name})
  endforeach()
endfunction()
