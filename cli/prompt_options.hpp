#pragma once

#include <CLI/CLI.hpp>

#include "cli/run/start.hpp"

namespace deltatune {

/// The options that `run`, `score` and `chat` share: a model, how it runs, and a prompt. It must outlive the
/// command.
class PromptOptions {
 public:
  void add_model(CLI::App& command);

  /// The model too.
  void add_input(CLI::App& command);

  /// After `add_input`.
  void add_messages(CLI::App& command);

  std::vector<CLI::Option*> add_template(CLI::App& command);

  void add_json(CLI::App& command);
  void add_engine(CLI::App& command);
  void add_drafts(CLI::App& command);

  /// Once the command line has been parsed.
  [[nodiscard]] PromptRequest request() const;

 private:
  PromptRequest request_{.load = {.draft = "off"}};  ///< Only a command that generates needs a block.
  std::optional<int> device_ = 0;
  std::optional<int> arch_;
  std::string bundle_, draft_model_;
  bool no_graphs_ = false;
};

}  // namespace deltatune
