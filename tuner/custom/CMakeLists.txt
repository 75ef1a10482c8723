deltatune_module(
  custom_job
  SOURCES agreement.cpp job.cpp
  USES dt_custom dt_worker)

deltatune_module(
  custom_show
  SOURCES show.cpp
  USES dt_custom dt_terminal)

deltatune_module(
  custom_tuner
  SOURCES candidates.cpp compile.cpp failures.cpp incumbents.cpp python_bridge.cpp run_once.cpp times.cpp tune.cpp
  USES dt_custom_job dt_judge)
set_target_properties(dt_custom_tuner PROPERTIES UNITY_BUILD ON)
target_compile_options(dt_custom_tuner PRIVATE -O1) # Half the time to compile its JSON.

target_sources(deltatune PRIVATE $<TARGET_OBJECTS:dt_custom_tuner>)
target_link_libraries(deltatune PRIVATE dt_custom_tuner)

# A process that uses CUDA cannot fork a worker, so the library starts this program, which lies beside it.
add_executable(deltatune-worker compile_helpers.cpp kernel_harness.cpp guarded_operands.cpp worker_main.cpp)
deltatune_configure(deltatune-worker)
target_link_libraries(deltatune-worker PRIVATE dt_custom_job dt_worker)
set_target_properties(
  deltatune-worker
  PROPERTIES UNITY_BUILD ON
             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(deltatune deltatune-worker)
