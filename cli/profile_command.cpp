#include <iostream>
#include <memory>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "runtime/profile/store.hpp"
#include "tuner/custom/show.hpp"
#include "tuner/model/commands.hpp"

namespace deltatune {
namespace {

std::vector<std::filesystem::path> user_kernel_profiles_unless(const std::string& named_file) {
  return named_file.empty() ? user_profile_files(ProfileKind::kernels) : std::vector<std::filesystem::path>();
}

}  // namespace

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
    if (kind_of_profile(*file) == ProfileKind::kernels) return custom::show_winners(*file, std::cout);
    show_profiles(*file, std::cout, print_warning);
    for (const auto& path : user_kernel_profiles_unless(*file)) {
      try {
        custom::show_winners(path, std::cout << '\n');
      } catch (const Error& error) {
        print_warning(error.what());
      }
    }
  });
  add_action("check", "Whether this release can use each entry")->callback([file] {
    if (kind_of_profile(*file) == ProfileKind::kernels) return custom::check_winners(*file, std::cout);
    std::string errors;
    const auto attempt = [&](const auto& check) {
      try {
        check();
      } catch (const Error& error) {
        errors += (errors.empty() ? "" : "\n") + std::string(error.what());
      }
    };
    attempt([&] { check_profiles(*file, std::cout); });
    for (const auto& path : user_kernel_profiles_unless(*file))
      attempt([&] { custom::check_winners(path, std::cout); });
    if (!errors.empty()) throw bad_input("{}", errors);
  });
}

}  // namespace deltatune
