option(DELTATUNE_FUZZ "Build libFuzzer programs for the parsers, under ASan and UBSan; needs Clang" OFF)

deltatune_module(
  fuzz
  SOURCES parsers.cpp
  USES dt_chat dt_gguf_draft dt_model dt_profile dt_prompts dt_state dt_text)
target_compile_definitions(dt_fuzz PRIVATE DELTATUNE_TEST_DATA="${DELTATUNE_TEST_DATA}")

deltatune_test(
  fuzz
  SOURCES mutation_test.cpp
  USES dt_fuzz)

if(DELTATUNE_FUZZ)
  foreach(module chat fuzz model ops profile prompts state support text)
    target_compile_options(dt_${module} PRIVATE -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  endforeach()
  add_executable(fuzz libfuzzer.cpp)
  deltatune_configure(fuzz)
  target_link_libraries(fuzz PRIVATE dt_fuzz)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer,address,undefined)
endif()
