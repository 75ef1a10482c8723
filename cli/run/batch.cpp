#include <deque>
#include <ostream>

#include "cli/run/report.hpp"
#include "cli/run/request_file.hpp"
#include "cli/run/run.hpp"

namespace deltatune {
namespace {

/// Results are buffered to print in order. This many keep the card busy behind a prompt that runs long.
constexpr std::size_t most_unprinted = 1024;

}  // namespace

void run_batch(const RunRequest& request, const std::string& file, std::ostream& out) {
  std::vector<Prompt> prompts = read_batch(file, request.load.on_warning);
  const Model model(request.model, request.load);
  for (Prompt& prompt : prompts) tokenize_and_check(model, request, prompt);

  SchedulerOptions options;
  if (request.slice > 0) options.prompt_tokens_per_step = request.slice;
  Scheduler scheduler(model, options);
  std::deque<RequestHandle> unprinted;
  auto next = prompts.begin();
  for (const Prompt& prompt : prompts) {
    for (; next != prompts.end() && unprinted.size() < most_unprinted; ++next) {
      blaming(*next, [&] { unprinted.push_back(scheduler.submit(next->ids, request.options_for(*next))); });
    }
    blaming(prompt, [&] { out << to_json(model, prompt, unprinted.front().wait()) << '\n'; });
    unprinted.pop_front();
    if (!out.flush()) return;
  }
}

}  // namespace deltatune
