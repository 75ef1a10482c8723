// deltatune-worker: where users' candidates run. The library starts it, with the job as its standard input.
#include <optional>

#include "runtime/support/mapped_file.hpp"
#include "tuner/custom/kernel_harness.hpp"
#include "tuner/worker/server.hpp"

int main() {
  using namespace deltatune;
  std::optional<MappedFile> file;
  custom::KernelJob job;
  const OpenHarness open_harness = [&](const Warn& warn) {
    job = custom::read_job(file.emplace("/proc/self/fd/0").bytes());
    return custom::open_kernel_harness(job, warn);
  };
  live_as_program([&](Channel& channel) { serve(open_harness, channel); });
}
