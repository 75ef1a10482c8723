#include "cli/run/chat.hpp"

#include <fmt/core.h>

#include <chrono>
#include <csignal>
#include <ostream>
#include <utility>

#include "runtime/chat/python_text.hpp"

namespace deltatune {
namespace {

using Clock = std::chrono::steady_clock;

/// While one lives, Ctrl-C is noted instead of ending the program.
class Interruption {
 public:
  Interruption() {
    noted = 0;
    previous_ = std::signal(SIGINT, [](int /*signal*/) { noted = 1; });
  }
  ~Interruption() { std::signal(SIGINT, previous_); }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  static bool happened() { return noted != 0; }

 private:
  static inline volatile std::sig_atomic_t noted = 0;
  void (*previous_)(int);
};

/// `generating` runs from the first token to the last, so that the prompt's time is left out.
std::string summary_of(const Reply& reply, std::chrono::duration<double> generating) {
  std::string line =
      fmt::format("{} tokens in, {} out", reply.prompt_tokens - reply.cached_tokens, reply.tokens.size());
  if (reply.tokens.size() > 1)
    line += fmt::format(", {:.1f} tokens a second", (reply.tokens.size() - 1) / generating.count());
  if (reply.drafts_proposed > 0) {
    line += fmt::format(", {} passes, {} of {} drafts accepted", reply.passes, reply.drafts_accepted,
                        reply.drafts_proposed);
  }
  if (reply.stop_reason == StopReason::limit) line += "; stopped by --generate";
  if (reply.stop_reason == StopReason::capacity) line += "; stopped at the model's last position";
  return line;
}

void answer(Conversation& conversation, const std::string& line, ReplyOptions options,
            const Terminal& terminal) {
  std::optional<Interruption> interruption;
  if (terminal.interactive) interruption.emplace();
  std::optional<Clock::time_point> first_token;
  bool in_reasoning = false;
  const auto end_reasoning = [&] {
    if (std::exchange(in_reasoning, false)) terminal.notes << "\n</think>\n";
  };
  options.on_text = [&](ReplyPart part, std::string_view text) {
    if (!first_token) first_token = Clock::now();
    if (part == ReplyPart::content) {
      end_reasoning();
      terminal.out << text << std::flush;
    } else {
      terminal.notes << (std::exchange(in_reasoning, true) ? "" : "<think>\n") << text << std::flush;
    }
    return terminal.out.good() && !Interruption::happened();
  };

  const Reply reply = conversation.say(line, options);
  const Clock::time_point end = Clock::now();
  end_reasoning();
  terminal.out << '\n' << std::flush;
  terminal.notes << '[' << summary_of(reply, end - first_token.value_or(end)) << "]\n";
}

}  // namespace

bool hold_conversation(Conversation& conversation, const ReplyOptions& options, const Terminal& terminal) {
  if (terminal.interactive) terminal.notes << "Ctrl-C stops a reply, and Ctrl-D ends the chat.\n";
  bool all_taken = true;
  while (terminal.out.good()) {
    if (terminal.interactive) terminal.notes << "\n> " << std::flush;
    try {
      std::optional<std::string> line = terminal.in.next();
      if (!line) break;
      if (line->ends_with('\n')) line->pop_back();
      if (!chat::strip(*line).empty()) answer(conversation, *line, options, terminal);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_input) throw;
      terminal.notes << "error: " << error.what() << '\n';
      all_taken = false;
    }
  }
  if (terminal.interactive) terminal.notes << '\n';
  return all_taken;
}

}  // namespace deltatune
