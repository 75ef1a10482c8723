deltatune_test(
  profile
  SOURCES format_test.cpp lookup_test.cpp
  USES dt_profile dt_model dt_worker dt_harness)
set_target_properties(profile_test PROPERTIES UNITY_BUILD ON)
