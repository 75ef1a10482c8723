#pragma once

#include <list>
#include <memory>
#include <vector>

#include "deltatune/scheduler.hpp"
#include "runtime/cache/prefix_cache.hpp"
#include "runtime/serve/callback_pool.hpp"
#include "runtime/serve/checkpoint_plan.hpp"
#include "runtime/serve/generator.hpp"
#include "runtime/serve/output_queue.hpp"
#include "runtime/serve/speculation.hpp"
#include "runtime/serve/token_mask.hpp"

namespace deltatune {

/// What requests need of a model. It must outlive them.
struct ServedModel {
  Backend& backend;
  PrefixCache& prefixes;
  const Vocabulary& vocab;
  int max_positions;
  DraftPolicy drafts;
};

/// A request as the stepping thread sees it.
struct Request {
  [[nodiscard]] int length() const { return sequence->length(); }
  [[nodiscard]] bool is_prefilled() const { return length() == std::ssize(tokens); }

  /// The tokens that are not computed yet, up to the next checkpoint.
  [[nodiscard]] Ids next_chunk() const;

  std::shared_ptr<OutputQueue> output;
  Generator generator;
  std::vector<Token> tokens;  ///< The prompt, and those generated since.
  bool wants_prompt_logits = false;
  std::string cache_salt;
  std::shared_ptr<TokenMask> mask;  ///< Null without a constraint.

  std::unique_ptr<SequenceState> sequence;  ///< Null while it waits.
  CheckpointPlan checkpoints;
  Speculation speculation;
  bool has_started = false;  ///< It stays so when the request is preempted.
  bool is_decoding = false;

  /// It waits while this running request computes their first `shared_tokens`.
  std::shared_ptr<OutputQueue> leader;
  int shared_tokens = 0;
};

using Requests = std::list<Request>;

/// Continuous batching with chunked prefill: the requests of a scheduler, and what one step does with them.
/// It is for one thread.
class Batch {
 public:
  Batch(ServedModel model, const SchedulerOptions& options) : model_(std::move(model)), options_(options) {}

  [[nodiscard]] bool empty() const { return waiting_.empty() && running_.empty(); }

  void add(Requests& requests) { waiting_.splice(waiting_.end(), requests); }

  /// Lets requests leave and join, then runs one forward pass. Gives the masks to compute, and the output
  /// queues that have news.
  Deliveries step();

  /// Whether the latest step found every running request waiting for its mask.
  [[nodiscard]] bool is_stalled() const { return is_stalled_; }

  void cancel_all();

  [[nodiscard]] SchedulerStatistics statistics() const;

 private:
  void drop_closed();
  void admit();
  bool waits_for_shared_prefix(Request& request);
  void start(Request& request);
  void plan();
  void plan_drafts();
  void plan_masked_draws();
  void run_planned();
  void after_forward(Request& request, BatchEntry& entry);
  std::optional<SampledToken> accept(Request& request, SampledToken sampled);
  bool grow(Request& request);
  void preempt_youngest();
  void retire(Request& request);
  void fail(Request& request, std::exception_ptr failure);
  void announce(const Request& request, bool has_news);

  ServedModel model_;
  SchedulerOptions options_;

  Requests waiting_, running_;  ///< Oldest first.
  bool memory_is_short_ = false;
  bool is_stalled_ = false;
  SchedulerStatistics totals_;

  // Of the current step.
  std::vector<Request*> members_;
  std::vector<BatchEntry> entries_;
  Deliveries news_;
};

}  // namespace deltatune
