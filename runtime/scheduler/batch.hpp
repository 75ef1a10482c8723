#pragma once

#include <list>
#include <memory>
#include <vector>

#include "deltatune/scheduler.hpp"
#include "runtime/scheduler/callback_pool.hpp"
#include "runtime/scheduler/generator.hpp"

namespace deltatune {

/// A request as the stepping thread sees it.
struct Order {
  [[nodiscard]] Ids unread() const { return Ids(input).subspan(read); }

  std::shared_ptr<OutputQueue> output;
  Generator generator;
  std::vector<Token> input;  ///< The prompt, and later the token that was drawn last.
  int capacity = 0;
  bool wants_prompt_logits = false;

  std::unique_ptr<SequenceState> sequence;  ///< Null while it waits.
  std::size_t read = 0;                     ///< How much of `input` has been appended.
  bool is_generating = false;
};

using Orders = std::list<Order>;

/// The requests of a scheduler, and what one step does with them. It is for one thread.
class Batch {
 public:
  Batch(Backend& backend, const SchedulerOptions& options, int max_positions);

  [[nodiscard]] bool empty() const { return waiting_.empty() && running_.empty(); }

  void add(Orders& orders) { waiting_.splice(waiting_.end(), orders); }

  /// Lets requests leave and join, then appends once and draws once. Gives the output queues that have news.
  Deliveries step();

  void cancel_all();

  [[nodiscard]] SchedulerStatistics statistics() const;

 private:
  void drop_closed();
  void admit();
  void plan();
  void append();
  void choose();
  void draw(const std::vector<Order*>& orders);
  void take(Order& order, Drawn drawn);
  void fail(Order& order, std::exception_ptr failure);
  void announce(const Order& order, bool has_news);

  Backend& backend_;
  SchedulerOptions options_;
  int max_positions_;

  Orders waiting_, running_;  ///< Oldest first.
  bool memory_is_short_ = false;

  // Of the current step.
  std::vector<Order*> members_;
  std::vector<Addition> additions_;
  Deliveries news_;
};

}  // namespace deltatune
