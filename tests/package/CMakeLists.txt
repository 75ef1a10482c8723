add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)
deltatune_configure(example_cpp)
deltatune_configure(example_c)

# Each script takes the source and build folders, and builds its apps as this build does.
set(environment
    CC=${CMAKE_C_COMPILER} "CFLAGS=${CMAKE_C_FLAGS}" CXX=${CMAKE_CXX_COMPILER} "CXXFLAGS=${CMAKE_CXX_FLAGS}"
    CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER} CMAKE_GENERATOR=${CMAKE_GENERATOR}
    CUDAToolkit_ROOT=${CUDAToolkit_ROOT})
foreach(script examples exports installed fetch_content)
  add_test(NAME Package.${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${PROJECT_SOURCE_DIR}
                                          ${PROJECT_BINARY_DIR})
  set_tests_properties(Package.${script} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endforeach()
set_tests_properties(Package.fetch_content PROPERTIES LABELS slow)
