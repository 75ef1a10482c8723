set(DELTATUNE_PYTHON ${PROJECT_SOURCE_DIR}/.deps/python/bin/python
    CACHE FILEPATH "A Python with pytest, NumPy and huggingface_hub, as `ci/setup --python` makes one")
if(CMAKE_CXX_FLAGS MATCHES -fsanitize=)
  return() # Python cannot load a sanitized library.
endif()

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE "test_(.*)\\.py" "Python.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${DELTATUNE_PYTHON} -m pytest ${file} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
                       "PYTHONPATH=${PROJECT_BINARY_DIR}/python;DELTATUNE_TEST_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
set_tests_properties(Python.gpu PROPERTIES LABELS gpu RESOURCE_LOCK gpu SKIP_REGULAR_EXPRESSION " skipped in ")
