#include <iostream>
#include <memory>

#include "cli/build/build.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"

namespace deltatune {

void add_build_command(CLI::App& app, int& /*exit_code*/) {
  const auto request = std::make_shared<BuildRequest>();
  CLI::App& command =
      *app.add_subcommand("build", "Compile kernels ahead of time into a bundle; needs no GPU");
  command.add_option("--arch", request->architectures, "Generations, such as sm_61,sm_86, or all")
      ->type_name("LIST|all")
      ->multi_option_policy(CLI::MultiOptionPolicy::Join)
      ->required();
  command.add_option("--out", request->out, "The bundle's folder")->type_name("DIR")->required();
  CLI::Option* model = add_model_option(command, request->model);
  CLI::Option* draft_model = add_draft_model_option(command, request->draft_model);
  CLI::Option* profile = add_profile_option(command, request->profile);
  command
      .add_option("--kernel", request->kernel,
                  "A kernel of your own that you have tuned, in place of a model")
      ->type_name("NAME")
      ->excludes(model)
      ->excludes(draft_model)
      ->excludes(profile);
  add_set_option(command, request->settings)
      ->description("activation_bits or kv_bits, =8 or =16, as the model will run with");
  command.add_flag("--json", request->json, "Print the kernels' resources as JSON");
  command.callback([request] { build_bundle(*request, std::cout, std::cerr, print_warning); });
}

}  // namespace deltatune
