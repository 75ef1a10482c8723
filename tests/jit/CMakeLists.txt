deltatune_test(
  jit
  SOURCES compiler_test.cpp
  USES dt_harness dt_jit)

# An NVRTC that is too old, as PyTorch may have loaded one.
add_library(old_nvrtc MODULE old_nvrtc.cpp)
deltatune_configure(old_nvrtc)
target_link_options(old_nvrtc PRIVATE LINKER:-soname,libnvrtc.so.12)
set_target_properties(old_nvrtc PROPERTIES OUTPUT_NAME nvrtc SUFFIX .so.12 CXX_VISIBILITY_PRESET default)
add_dependencies(jit_test old_nvrtc)
target_compile_definitions(jit_test PRIVATE DELTATUNE_OLD_NVRTC="$<TARGET_FILE:old_nvrtc>")
