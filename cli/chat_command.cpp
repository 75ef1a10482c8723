#include <unistd.h>

#include <iostream>
#include <limits>
#include <memory>
#include <random>

#include "cli/commands.hpp"
#include "cli/generation_options.hpp"
#include "cli/options.hpp"
#include "cli/prompt_options.hpp"
#include "cli/run/chat.hpp"
#include "cli/run/report.hpp"
#include "runtime/chat/stop_strings.hpp"
#include "runtime/text/unicode.hpp"

namespace deltatune {
namespace {

struct ChatArguments {
  PromptOptions model;
  std::optional<std::string> system;
  ReplyOptions reply;
  DecodingOptions decoding;
};

std::string opening_messages(const std::optional<std::string>& system, const Json& variables) {
  Json messages = Json::array();
  if (system) {
    blaming({"--system"}, [&] { text::check_utf8(*system); });
    messages.push_back({{"role", "system"}, {"content", *system}});
  }
  return Json{{"messages", messages}, {"chat_template_kwargs", variables}}.dump();
}

/// With an explicit temperature, unsupported sampling settings in the checkpoint are no error.
Decoding chat_decoding(const Model& model, Thinking thinking, const DecodingOptions& flags) try {
  return flags.over(model.chat_decoding(thinking));
} catch (const Error&) {
  if (!flags.temperature) throw;
  return flags.over({});
}

bool run_chat(ChatArguments arguments) {
  // Usage errors are reported before the model is loaded.
  const PromptRequest request = arguments.model.request();
  const std::string opening = opening_messages(arguments.system, request.template_variables);
  check_decoding_options(arguments.decoding);
  const chat::StopStrings checked(arguments.reply.stop_strings);

  const Model model(request.model, request.load);
  // What the template refuses would otherwise show only after a line was typed.
  const Json probe{{"messages", Json::array({{{"role", "user"}, {"content", ""}}})},
                   {"chat_template_kwargs", request.template_variables}};
  static_cast<void>(model.encode_chat(probe.dump(), request.thinking));

  if (!arguments.decoding.seed) arguments.decoding.seed = std::random_device()();
  arguments.reply.thinking = request.thinking;
  arguments.reply.decoding = chat_decoding(model, request.thinking, arguments.decoding);
  std::cerr << describe(model);
  if (const Sampling& sampling = arguments.reply.decoding->sampling; sampling.temperature > 0)
    std::cerr << " Sampling with seed " << sampling.seed << '.';
  std::cerr << '\n';

  Conversation conversation(model, opening);
  LineReader lines(bytes_of_standard_input(), "standard input");
  return hold_conversation(conversation, arguments.reply,
                           {lines, std::cout, std::cerr, isatty(STDIN_FILENO) != 0});
}

}  // namespace

void add_chat_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<ChatArguments>();
  CLI::App& command = *app.add_subcommand("chat", "Hold a conversation, a line for each message");
  arguments->model.add_model(command);
  add_text_option(command, "--system", arguments->system, "The system message")->type_name("TEXT");
  arguments->model.add_template(command);
  command.add_option("--generate", arguments->reply.max_tokens, "The most tokens of a reply")
      ->type_name("N")
      ->transform(decimal_integer())
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
      ->capture_default_str();
  command
      .add_option_function<std::string>(
          "--stop", [arguments](const std::string& stop) { arguments->reply.stop_strings.push_back(stop); },
          "End a reply before this text; may be repeated")
      ->type_name("TEXT")
      ->trigger_on_parse();  // As a list, CLI11 would take the brackets off "[END]".
  add_decoding_options(command, arguments->decoding);
  command.get_option("--temperature")->description("0 is greedy. Sampling is the checkpoint's unless told");
  command.get_option("--seed")->description("The seed for sampling; a fresh one unless told");
  arguments->model.add_engine(command);
  arguments->model.add_drafts(command);
  command.callback([&exit_code, arguments] {
    if (!run_chat(*arguments)) exit_code = static_cast<int>(ErrorKind::bad_input);
  });
}

}  // namespace deltatune
