#include <iostream>
#include <memory>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "tuner/report/compare.hpp"

namespace deltatune {

void add_compare_command(CLI::App& app, int& exit_code) {
  const auto request = std::make_shared<CompareRequest>();
  CLI::App& command = *app.add_subcommand("compare", "Put benchmark results side by side");
  command
      .add_option("files", request->files,
                  "Google Benchmark JSON; without --baseline or --history, the first is the baseline")
      ->type_name("FILE")
      ->required();
  add_text_option(command, "--baseline", request->baseline,
                  "Judge each file against the result there of its card and model")
      ->type_name("FOLDER");
  CLI::Option* history =
      add_text_option(command, "--history", request->history,
                      "Judge each file against its card's past results, which are kept there")
          ->type_name("FOLDER")
          ->excludes("--baseline");
  command.add_flag("--record", request->record, "Add the files to the history")->needs(history);
  command.add_flag("--accept", request->accept, "Add them, pass, and hold later results to them")
      ->needs(history);
  command.add_option("--commit", request->commit, "The commit of the files that name none")
      ->type_name("NAME")
      ->needs(history);
  command.add_option("--markdown", request->markdown, "Also write the tables as Markdown")->type_name("FILE");
  command.add_option("--html", request->html, "Also write a page with charts")->type_name("FILE");
  command.add_option("--verdicts", request->verdicts, "Also write what --json prints")->type_name("FILE");
  add_text_option(command, "--fail-slower", request->fail_slower,
                  "Exit 1 if a row now fails, or is slower by more than this and the noise")
      ->type_name("PERCENT");
  command.add_flag("--json", request->json, "Print one JSON object instead of the tables");
  command.callback([request, &exit_code] { exit_code = compare(*request, std::cout) ? 0 : 1; });
}

}  // namespace deltatune
