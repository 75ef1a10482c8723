#include "runtime/scheduler/batch.hpp"

#include <utility>

namespace deltatune {

Batch::Batch(Backend& backend, const SchedulerOptions& options, int max_positions)
    : backend_(backend), options_(options), max_positions_(max_positions) {}

Deliveries Batch::step() {
  try {
    drop_closed();
    admit();
    plan();
    if (!members_.empty()) append();
    choose();
  } catch (...) {
    // It is no one request's fault, and nobody knows how far the step got.
    for (Order& order : running_) fail(order, std::current_exception());
  }
  return std::exchange(news_, {});
}

void Batch::cancel_all() {
  waiting_.splice(waiting_.begin(), running_);
  for (; !waiting_.empty(); waiting_.pop_front()) {
    if (OutputQueue& output = *waiting_.front().output; !output.is_closed()) output.cancel();
  }
}

SchedulerStatistics Batch::statistics() const {
  const auto count_open = [](const Orders& orders) {
    return static_cast<int>(
        std::ranges::count(orders, false, [](const Order& order) { return order.output->is_closed(); }));
  };
  return {.running = count_open(running_), .waiting = static_cast<int>(waiting_.size())};
}

void Batch::drop_closed() {
  if (running_.remove_if([](const Order& order) { return order.output->is_closed(); }) > 0) {
    memory_is_short_ = false;
  }
}

/// Strictly in turn, or small requests would starve a large one. An allocation that fails is slow, so it is
/// tried again only once a request has left.
void Batch::admit() {
  while (!waiting_.empty()) {
    Order& next = waiting_.front();
    if (next.output->is_closed()) {
      waiting_.pop_front();
      memory_is_short_ = false;
      continue;
    }
    if (memory_is_short_ || std::ssize(running_) == options_.max_sequences) return;
    try {
      next.sequence = backend_.start(next.capacity, nullptr);
      running_.splice(running_.end(), waiting_, waiting_.begin());
    } catch (const OutOfMemory&) {
      memory_is_short_ = true;
      if (running_.empty()) fail(next, std::current_exception());
    } catch (...) {
      fail(next, std::current_exception());
    }
  }
}

/// Prompts take the budget oldest first, but half of it is open to any that can end in this step. So a short
/// request does not wait for a long one, and cannot starve it.
void Batch::plan() {
  members_.clear();
  additions_.clear();
  const auto include = [&](Order& order, std::size_t count) {
    members_.push_back(&order);
    additions_.push_back({order.sequence.get(), order.unread().first(count)});
    return count;
  };
  std::size_t budget = options_.prompt_tokens_per_step;
  const std::size_t kept_for_oldest = (budget + 1) / 2;
  std::vector<Order*> longer;
  for (Order& order : running_) {
    if (order.is_generating) {
      include(order, 1);
    } else if (order.unread().size() <= budget - kept_for_oldest) {
      budget -= include(order, order.unread().size());
    } else {
      longer.push_back(&order);
    }
  }
  for (Order* order : longer) {
    if (budget > 0) budget -= include(*order, std::min(budget, order->unread().size()));
  }
}

void Batch::append() {
  const std::vector<std::exception_ptr> failures = backend_.append(additions_);
  std::size_t put_off = 0;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    try {
      if (failures[i]) std::rethrow_exception(failures[i]);
      members_[i]->read += additions_[i].ids.size();
    } catch (const OutOfMemory&) {
      // Nothing changed, so it can wait for the others, unless they all wait too.
      if (++put_off == members_.size()) fail(*members_[i], failures[i]);
    } catch (...) {
      fail(*members_[i], failures[i]);
    }
  }
}

void Batch::choose() {
  std::vector<Order*> sampled;
  for (Order* order : members_) {
    if (!order->unread().empty()) continue;
    if (std::exchange(order->wants_prompt_logits, false)) {
      order->output->set_prompt_logits(order->sequence->logits());
    }
    if (const auto stop_reason = order->generator.stop_reason()) {
      order->sequence.reset();
      announce(*order, order->output->close(*stop_reason));
    } else if (order->generator.sampler().takes_best_token()) {
      take(*order, {.token = order->sequence->best_token()});
    } else {
      sampled.push_back(order);
    }
  }
  if (!sampled.empty()) draw(sampled);
}

void Batch::draw(const std::vector<Order*>& orders) {
  std::vector<Draw> draws;
  draws.reserve(orders.size());
  for (const Order* order : orders) draws.push_back({order->sequence.get(), &order->generator.sampler()});
  std::vector<Drawn> drawn;
  try {
    drawn = backend_.draw(draws);
  } catch (...) {
    if (orders.size() == 1) return fail(*orders.front(), std::current_exception());
    // A draw changes nothing, so each can try alone, which shows whose failure it was.
    for (Order* order : orders) draw({order});
    return;
  }
  for (std::size_t i = 0; i < orders.size(); ++i) take(*orders[i], std::move(drawn[i]));
}

void Batch::take(Order& order, Drawn drawn) {
  order.input.assign(1, drawn.token);
  order.read = 0;
  order.is_generating = true;
  GeneratedToken generated =
      order.generator.accept(std::move(drawn), order.sequence->length() < max_positions_);
  const std::optional<StopReason> stop_reason = order.generator.stop_reason();
  if (stop_reason) order.sequence.reset();  // Whoever waits for the request finds its memory free.
  announce(order, order.output->post(std::move(generated), stop_reason));
}

void Batch::fail(Order& order, std::exception_ptr failure) {
  order.sequence.reset();
  announce(order, order.output->fail(std::move(failure)));
}

void Batch::announce(const Order& order, bool has_news) {
  if (has_news) news_.push_back(order.output);
}

}  // namespace deltatune
