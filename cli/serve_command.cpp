#include "cli/commands.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

/// The Python package's `deltatune` takes this command before it gets here.
void add_serve_command(CLI::App& app, int& /*exit_code*/) {
  CLI::App& command = *app.add_subcommand("serve", "Serve OpenAI's and Anthropic's HTTP APIs");
  command.allow_extras()->set_help_flag();
  command.callback([] {
    throw unavailable(
        "the server is part of the Python package; run `pip install '.[serve]'` in the checkout, and then "
        "the "
        "`deltatune serve` that it installs");
  });
}

}  // namespace deltatune
