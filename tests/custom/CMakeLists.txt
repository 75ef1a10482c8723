# The newcomer's page is compiled as it stands: its kernel as a string, its C++ as it is, and the rest as comments.
set(page ${PROJECT_SOURCE_DIR}/docs/kernels.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX REPLACE "```cuda\n([^`]*)```" "*/\nconstexpr const char* page_kernel = R\"(\\1)\";\n/*" text "${text}")
string(REGEX REPLACE "```cpp\n([^`]*)```" "*/\n\\1/*" text "${text}")
file(CONFIGURE OUTPUT page.inc CONTENT "/*@text@*/\n" @ONLY)

deltatune_test(
  custom
  SOURCES compile_test.cpp loading_test.cpp sizes_test.cpp tuning_test.cpp
  USES deltatune dt_custom dt_harness deltatune_cuda_headers)
target_include_directories(custom_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_target_properties(custom_test PROPERTIES UNITY_BUILD ON)

add_library(fake_nvrtc SHARED ../cuda/fake/nvrtc.cpp)
deltatune_configure(fake_nvrtc)
target_link_libraries(fake_nvrtc PRIVATE dt_support deltatune_cuda_headers)
target_compile_definitions(fake_nvrtc PRIVATE DELTATUNE_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
set_target_properties(fake_nvrtc PROPERTIES CXX_VISIBILITY_PRESET default)
add_dependencies(custom_test fake_cuda fake_nvrtc)

# With the fake NVRTC, the fake card runs kernels.
set(on_fake_card ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=$<TARGET_FILE_DIR:fake_cuda>
                 DELTATUNE_NVRTC=$<TARGET_FILE:fake_nvrtc>)
add_test(NAME FakeCard.PassesTheTestsOfOwnKernels COMMAND ${on_fake_card} $<TARGET_FILE:custom_test> --gtest_filter=*Gpu*)
set_tests_properties(FakeCard.PassesTheTestsOfOwnKernels PROPERTIES FAIL_REGULAR_EXPRESSION SKIPPED)

if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize=)
  add_test(NAME Python.own_kernels COMMAND ${on_fake_card} PYTHONPATH=${PROJECT_BINARY_DIR}/python
                                           DELTATUNE_TEST_BUILD=${PROJECT_BINARY_DIR} ${DELTATUNE_PYTHON} -m
                                           pytest -rs ${PROJECT_SOURCE_DIR}/tests/python/kernels)
  set_tests_properties(Python.own_kernels PROPERTIES FAIL_REGULAR_EXPRESSION "no GPU")
endif()
