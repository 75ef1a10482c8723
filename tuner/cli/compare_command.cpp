#include <iostream>
#include <memory>

#include "tuner/cli/commands.hpp"
#include "tuner/compare/compare.hpp"

namespace deltatune {

void add_compare_command(CLI::App& app, int& exit_code) {
  const auto request = std::make_shared<CompareRequest>();
  CLI::App& command = *app.add_subcommand("compare", "Put benchmark results side by side");
  command.add_option("files", request->files, "Google Benchmark JSON; the first is the baseline")
      ->type_name("FILE")
      ->required();
  command.add_option("--markdown", request->markdown, "Also write the tables as Markdown")->type_name("FILE");
  command.add_option("--html", request->html, "Also write a page with charts")->type_name("FILE");
  command
      .add_option_function<std::string>(
          "--fail-slower", [request](const std::string& percent) { request->fail_slower = percent; },
          "Exit 1 if a time is above the baseline's by more than this and the noise")
      ->type_name("PERCENT");
  command.callback([request, &exit_code] { exit_code = compare(*request, std::cout) ? 0 : 1; });
}

}  // namespace deltatune
