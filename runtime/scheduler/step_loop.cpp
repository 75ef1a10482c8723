#include "runtime/scheduler/step_loop.hpp"

#include "runtime/support/errors.hpp"

namespace deltatune {

StepLoop::StepLoop(Backend& backend, const Lexicon& lexicon, int max_positions,
                   const SchedulerOptions& options)
    : lexicon_(lexicon), max_positions_(max_positions), batch_(backend, options, max_positions) {
  if (options.max_sequences < 1)
    throw bad_input("max_sequences is {}; give 1 or more", options.max_sequences);
  if (options.prompt_tokens_per_step < 1) {
    throw bad_input("prompt_tokens_per_step is {}; give 1 or more", options.prompt_tokens_per_step);
  }
  thread_ = std::thread([this] { run(); });
}

StepLoop::~StepLoop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
  batch_.cancel_all();
}

int StepLoop::capacity_for(std::size_t prompt_tokens, int max_tokens) const {
  return static_cast<int>(std::min<std::size_t>(prompt_tokens + std::max(max_tokens, 1) - 1, max_positions_));
}

std::shared_ptr<Mailbox> StepLoop::submit(std::vector<Token> prompt, CompletionOptions options) {
  auto mailbox = std::make_shared<Mailbox>(std::move(options.on_token));
  const int capacity = capacity_for(prompt.size(), options.max_tokens);
  Generator generator(lexicon_, options, prompt);
  Orders order;
  order.push_back({.mailbox = mailbox,
                   .generator = std::move(generator),
                   .input = std::move(prompt),
                   .capacity = capacity,
                   .wants_prompt_logits = options.prompt_logits});
  {
    const std::lock_guard lock(mutex_);
    if (!stopping_) arrivals_.splice(arrivals_.end(), order);
    wake_.notify_one();
  }
  if (!order.empty()) mailbox->cancel();
  return mailbox;
}

void StepLoop::run() {
  while (true) {
    {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return stopping_ || !arrivals_.empty() || !batch_.empty(); });
      batch_.add(arrivals_);
      if (stopping_) return;
    }
    couriers_.send(batch_.step());
  }
}

}  // namespace deltatune
