#include <iostream>
#include <memory>

#include "cli/commands.hpp"
#include "cli/devices/devices.hpp"
#include "cli/options.hpp"

namespace deltatune {

void add_devices_command(CLI::App& app, int& /*exit_code*/) {
  CLI::App& command =
      *app.add_subcommand("devices", "List the GPUs, and the kernels and compiler that each gets");
  const auto json = std::make_shared<bool>();
  command.add_flag("--json", *json, "Print the list as JSON");
  command.callback([json] { std::cout << report_devices(*json, print_warning); });
}

}  // namespace deltatune
