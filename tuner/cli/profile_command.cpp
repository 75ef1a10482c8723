#include <iostream>
#include <memory>

#include "tuner/cli/commands.hpp"
#include "tuner/cli/options.hpp"
#include "tuner/custom/show.hpp"
#include "tuner/tune/commands.hpp"

namespace deltatune {

void add_profile_command(CLI::App& app, int& /*exit_code*/) {
  const auto file = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand("profile", "Explain or check tuned profiles");
  command.require_subcommand(1);
  const auto add_action = [&](const std::string& name, const std::string& purpose) {
    CLI::App* action = command.add_subcommand(name, purpose);
    action->add_option("FILE", *file, "Without one: the user's profiles and the shipped ones")->type_name("");
    return action;
  };
  add_action("show", "Each choice, its time and the reason for it")->callback([file] {
    if (custom::holds_kernels(*file)) return custom::show_winners(*file, std::cout);
    show_profiles(*file, std::cout, print_warning);
    if (file->empty()) custom::show_user_winners(std::cout, print_warning);
  });
  add_action("check", "Whether this release can use each entry")->callback([file] {
    check_profiles(*file, std::cout);
  });
}

}  // namespace deltatune
