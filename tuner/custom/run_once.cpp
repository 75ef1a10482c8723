#include "runtime/custom/combinations.hpp"
#include "runtime/custom/size_arguments.hpp"
#include "tuner/custom/job.hpp"
#include "tuner/worker/worker.hpp"

namespace deltatune::custom {

std::vector<std::string> run_once(const Kernel& kernel, const std::vector<Argument>& arguments, int device) {
  check_size_names(kernel);
  const Workload workload{arguments};
  KernelJob job = job_of(kernel, workload, device);
  job.hands_back = true;
  const Instance instance = instance_of(kernel, job.code.source, Combinations(kernel).default_config());
  const JobFile file(job);
  Deadlines deadlines;
  deadlines.set_up = deadlines.compile + deadlines.run;
  Worker([&] { return file.start_worker(); }, deadlines, [](const std::string&) {})
      .ask(dump({{"run", instance}}));
  return file.results();
}

}  // namespace deltatune::custom
