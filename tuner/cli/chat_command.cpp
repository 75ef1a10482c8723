#include <unistd.h>

#include <iostream>
#include <limits>
#include <memory>

#include "runtime/chat/stop_strings.hpp"
#include "runtime/text/unicode.hpp"
#include "tuner/cli/commands.hpp"
#include "tuner/cli/generation_options.hpp"
#include "tuner/cli/options.hpp"
#include "tuner/cli/prompt_options.hpp"
#include "tuner/run/chat.hpp"
#include "tuner/run/report.hpp"

namespace deltatune {
namespace {

struct ChatArguments {
  PromptOptions model;
  std::optional<std::string> system;
  ReplyOptions reply;
  Decoding decoding;
};

std::string opening_messages(const std::optional<std::string>& system) {
  if (!system) return "[]";
  blaming({"--system"}, [&] { text::check_utf8(*system); });
  return Json::array({Json{{"role", "system"}, {"content", *system}}}).dump();
}

bool run_chat(const CLI::App& command, const ChatArguments& arguments) {
  // Slips are reported before the model is loaded.
  const std::string opening = opening_messages(arguments.system);
  decoding_from(command, arguments.decoding);
  const chat::StopStrings checked(arguments.reply.stop_strings);

  const PromptRequest request = arguments.model.request();
  const Model model(request.model, request.load);
  Conversation conversation(model, opening);
  ReplyOptions options = arguments.reply;
  options.decoding = decoding_from(command, arguments.decoding, model.chat_decoding());
  std::cerr << describe(model.info()) << '\n';
  return hold_conversation(conversation, options,
                           {std::cin, std::cout, std::cerr, isatty(STDIN_FILENO) != 0});
}

}  // namespace

void add_chat_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<ChatArguments>();
  CLI::App& command = *app.add_subcommand("chat", "Hold a conversation, a line for each message");
  arguments->model.add_model(command);
  add_text_option(command, "--system", arguments->system, "The system message")->type_name("TEXT");
  add_thinking_options(command, arguments->reply.thinking);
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
  arguments->model.add_engine(command);
  command.callback([&command, &exit_code, arguments] {
    if (!run_chat(command, *arguments)) exit_code = static_cast<int>(ErrorKind::bad_input);
  });
}

}  // namespace deltatune
