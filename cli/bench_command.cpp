#include <memory>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "runtime/api/inputs.hpp"
#include "runtime/cuda/open.hpp"
#include "runtime/support/destination.hpp"
#include "tuner/bench/bench.hpp"

namespace deltatune {

void add_bench_command(CLI::App& app, int& /*exit_code*/) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App& command =
      *app.add_subcommand("bench", "Time prefill, decoding, jobs and each operation with Google Benchmark");
  add_device_option(command, options->device);
  add_model_option(command, options->model);
  add_tokens_option(command, options->lengths);
  add_profile_option(command, options->profile);
  add_set_option(command, options->settings);
  add_draft_option(command, options->draft)->description("Speculative decoding in the job rows");
  add_max_memory_option(command, options->max_memory_mib);
  add_arch_option(command, options->arch);
  command.add_option("--out", options->out, "Also write the results as JSON, for `deltatune compare`")
      ->type_name("FILE");
  command.add_option("--benchmark_out", options->benchmark_out)->envname("BENCHMARK_OUT")->group("");
  command.add_option("--benchmark_out_format", options->benchmark_out_format)
      ->envname("BENCHMARK_OUT_FORMAT")
      ->group("");
  command
      .add_flag("--against-defaults", options->against_defaults,
                "Only race the profile against the defaults, under sustained load")
      ->excludes("--out")
      ->excludes("--benchmark_out");
  command.allow_extras()->footer(
      "Google Benchmark's flags work too, such as --benchmark_filter=^prefill and --benchmark_list_tests.");
  command.callback([options, &command] {
    options->benchmark_flags = command.remaining();
    check_outputs({options->out, options->benchmark_out}, input_files(options->model, options->profile));
    run_benchmarks(
        *options,
        [&] {
          return open_cuda_device({.index = options->device,
                                   .arch = options->arch,
                                   .warn = print_warning,
                                   .memory_limit = memory_limit_of(options->max_memory_mib)});
        },
        print_warning);
  });
}

}  // namespace deltatune
