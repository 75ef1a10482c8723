#include "runtime/serve/batch.hpp"

#include <utility>

#include "runtime/device/nvtx.hpp"

namespace deltatune {
namespace {

bool is_closed(const Request& request) { return request.output->is_closed(); }

bool has_logits_to_mask(const Request& request) {
  return request.mask && request.sequence && request.is_prefilled();
}

bool waits_for_mask(const Request& request) {
  return has_logits_to_mask(request) && !request.mask->is_ready();
}

}  // namespace

Ids Request::next_chunk() const {
  const int end = checkpoints.next_after(length()).value_or(static_cast<int>(tokens.size()));
  return Ids(tokens).first(end).subspan(length());
}

Deliveries Batch::step() {
  const NvtxRange range("scheduler step");
  try {
    drop_closed();
    admit();
    is_stalled_ = !running_.empty() && std::ranges::all_of(running_, waits_for_mask);
    plan();
    plan_drafts();
    run_planned();
    plan_masked_draws();
    run_planned();
    drop_closed();
  } catch (...) {
    is_stalled_ = false;
    // It is no one request's fault, and nobody knows how far the step got.
    for (Request& request : running_) fail(request, std::current_exception());
  }
  return std::exchange(news_, {});
}

void Batch::cancel_all() {
  waiting_.splice(waiting_.begin(), running_);
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Request& request = waiting_.front();
    retire(request);
    if (!is_closed(request)) request.output->cancel();
  }
}

SchedulerStatistics Batch::statistics() const {
  SchedulerStatistics now = totals_;
  now.running = static_cast<int>(std::ranges::count(running_, false, is_closed));
  now.waiting = static_cast<int>(waiting_.size());
  now.memory_in_use = model_.backend.pool().bytes_in_use();
  now.tokens_in_prefix_cache = static_cast<std::int64_t>(model_.prefixes.usage().tokens);
  return now;
}

void Batch::drop_closed() {
  for (auto request = running_.begin(); request != running_.end();) {
    if (!is_closed(*request)) {
      ++request;
      continue;
    }
    retire(*request);
    request = running_.erase(request);
    ++totals_.finished;
    memory_is_short_ = false;
  }
}

/// First come, first served, or small requests would starve a large one. An allocation that fails is slow, so
/// it is tried again only once a request has left.
void Batch::admit() {
  std::ptrdiff_t places = options_.max_sequences - std::ssize(running_);
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto request = next++;
    if (is_closed(*request)) {
      waiting_.erase(request);
      ++totals_.finished;
      memory_is_short_ = false;
      continue;
    }
    if (places-- == 0 || (memory_is_short_ && !running_.empty())) return;
    if (waits_for_shared_prefix(*request)) continue;
    try {
      start(*request);
      running_.splice(running_.end(), waiting_, request);
    } catch (const OutOfMemory&) {
      retire(*request);
      memory_is_short_ = !running_.empty();
      if (running_.empty()) fail(*request, std::current_exception());
    } catch (...) {
      fail(*request, std::current_exception());
    }
  }
}

/// If a running request is about to compute much of this prompt, it is asked for a checkpoint there.
bool Batch::waits_for_shared_prefix(Request& request) {
  const auto is_leading = [&](const Request& other) {
    return other.output == request.leader && other.sequence && other.length() < request.shared_tokens;
  };
  if (request.leader && std::ranges::any_of(running_, is_leading)) return true;

  Request* leader = nullptr;
  int longest = 0;
  for (Request& other : running_) {
    if (!other.sequence || other.is_decoding || other.cache_salt != request.cache_salt) continue;
    const int common = common_prefix(request.tokens, other.tokens);
    if (common > std::max(longest, other.length())) std::tie(leader, longest) = std::pair(&other, common);
  }
  request.leader = nullptr;
  if (leader == nullptr || longest < model_.prefixes.cached_length(request.tokens, request.cache_salt) +
                                         CheckpointPlan::least_gain)
    return false;
  request.leader = leader->output;
  request.shared_tokens = leader->checkpoints.request(longest);
  return is_leading(*leader);
}

/// It takes the pages for the prompt at once, so that two long prompts never preempt each other.
void Batch::start(Request& request) {
  request.sequence = model_.backend.start(0, nullptr);
  const int shared = model_.prefixes.resume(*request.sequence, request.tokens, request.cache_salt);
  request.sequence->set_capacity(static_cast<int>(request.tokens.size()));
  request.checkpoints = {request.tokens, model_.vocab.turns, request.length(), shared};
  request.is_decoding = false;
  if (std::exchange(request.has_started, true)) return;
  if (request.mask) news_.push_front(request.mask);
  request.output->set_cached_tokens(request.length());
  totals_.prompt_tokens += std::ssize(request.tokens);
  totals_.cached_tokens += request.length();
}

/// Prompts take the budget oldest first, but half of it is open to any chunk that fits there whole. So a
/// short request does not wait for a long one, and cannot starve it.
void Batch::plan() {
  members_.clear();
  entries_.clear();
  const auto include = [&](Request& request, std::size_t most) {
    const Ids chunk = request.next_chunk();
    const Ids ids = chunk.first(std::min(most, chunk.size()));
    const bool samples = request.length() + ids.size() == request.tokens.size() &&
                         !request.generator.stop_reason() && !request.mask;
    members_.push_back(&request);
    entries_.push_back({request.sequence.get(), ids, samples ? &request.generator.sampler() : nullptr});
    return ids.size();
  };
  std::size_t budget = options_.prompt_tokens_per_step;
  const std::size_t kept_for_oldest = (budget + 1) / 2;
  std::vector<Request*> longer;
  for (Request& request : running_) {
    if (request.is_decoding) {
      if (!request.is_prefilled()) include(request, 1);
    } else if (request.next_chunk().size() <= budget - kept_for_oldest) {
      budget -= include(request, budget);
    } else {
      longer.push_back(&request);
    }
  }
  for (Request* request : longer) {
    if (budget > 0) budget -= include(*request, budget);
  }
}

/// A step with a prompt in it is no place for drafts: it is not bound by memory.
void Batch::plan_drafts() {
  if (members_.empty() || !std::ranges::all_of(members_, &Request::is_decoding)) return;
  std::vector<Drafting> step;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    Request& request = *members_[i];
    const int positions_left = model_.max_positions - static_cast<int>(request.tokens.size());
    step.push_back({&request.speculation, &entries_[i], Ids(request.tokens).first(request.length()),
                    std::min(request.generator.tokens_left() - 1, positions_left)});
  }
  add_drafts(model_.drafts, step);
}

/// A mask is computed during the pass that appends the token before it. A request whose mask is late sits
/// out.
void Batch::plan_masked_draws() {
  members_.clear();
  entries_.clear();
  for (Request& request : running_) {
    if (!has_logits_to_mask(request) || !request.mask->is_ready()) continue;
    try {
      request.generator.set_mask(request.mask->words());
    } catch (...) {
      fail(request, std::current_exception());
      continue;
    }
    members_.push_back(&request);
    entries_.push_back({request.sequence.get(), {}, &request.generator.sampler()});
  }
}

void Batch::run_planned() {
  if (entries_.empty()) return;
  model_.backend.forward(entries_);
  // Failed sequences go before any preemption, which would put them in the prefix cache.
  for (std::size_t i = 0; i < members_.size(); ++i) after_forward(*members_[i], entries_[i]);
  for (std::size_t i = 0; i < members_.size(); ++i) {
    if (entries_[i].sampler == nullptr || entries_[i].failure) continue;
    for (std::optional next = std::move(entries_[i].sampled); next;)
      next = accept(*members_[i], std::move(*next));
  }
}

void Batch::after_forward(Request& request, BatchEntry& entry) {
  if (entry.failure) return fail(request, entry.failure);
  if (request.is_decoding && !entry.ids.empty()) {
    request.speculation.after_pass(entry);
    ++totals_.passes;
    totals_.drafts_proposed += entry.draft.count;
  }
  if (!request.is_prefilled()) {
    if (request.checkpoints.includes(request.length()))
      model_.prefixes.add_checkpoint(*request.sequence, request.tokens, request.cache_salt);
    return;
  }
  if (std::exchange(request.wants_prompt_logits, false))
    request.output->set_prompt_logits(request.sequence->logits());
  if (const auto stop_reason = request.generator.stop_reason()) {  // It asked for no tokens.
    retire(request);
    announce(request, request.output->close(*stop_reason));
  }
}

/// Gives the next token if a round has drawn it already. The request may have been preempted since.
std::optional<SampledToken> Batch::accept(Request& request, SampledToken sampled) {
  const int length = static_cast<int>(request.tokens.size());
  request.tokens.push_back(sampled.token);
  request.is_decoding = true;
  if (request.speculation.hear(sampled.token)) ++totals_.drafts_accepted;
  bool fits = length < model_.max_positions;
  if (fits && request.sequence && !request.generator.ends_with(sampled.token)) {
    // Clients respell a call when they send it back.
    if (model_.vocab.turns.starts_tool_call(sampled.token)) request.checkpoints.request(length);
    if (request.checkpoints.includes(length))
      model_.prefixes.add_checkpoint(*request.sequence, request.tokens, request.cache_salt);
    fits = grow(request);
  }
  GeneratedToken generated = request.generator.accept(std::move(sampled), fits);
  ++totals_.generated_tokens;
  const std::optional<StopReason> stop_reason = request.generator.stop_reason();
  if (stop_reason) retire(request);  // Whoever waits for the request finds its tokens cached.
  if (request.mask && !stop_reason) {
    request.mask->advance(generated.token);
    news_.push_front(request.mask);  // First, as the next token waits for it.
  }
  announce(request, request.output->post(std::move(generated), stop_reason, request.speculation.counts()));
  if (!request.sequence) return std::nullopt;
  std::optional<SampledToken> next = request.speculation.append_if_verified(*request.sequence);
  return request.mask ? std::nullopt : next;  // A masked draw waits for its mask.
}

/// Makes room for the request's latest token, now or after preempting it. False if there is none even alone.
bool Batch::grow(Request& request) {
  while (request.sequence) {
    try {
      request.sequence->reserve(static_cast<int>(request.tokens.size()));
      break;
    } catch (const OutOfMemory&) {
      if (std::ranges::count_if(running_, [](const Request& each) { return each.sequence != nullptr; }) == 1)
        return false;
      preempt_youngest();
    }
  }
  return true;
}

/// What it has computed stays cached for as long as the others leave it there.
void Batch::preempt_youngest() {
  auto youngest = std::prev(running_.end());
  while (!youngest->sequence) --youngest;
  retire(*youngest);
  waiting_.splice(waiting_.begin(), running_, youngest);
  memory_is_short_ = true;
  ++totals_.preemptions;
}

void Batch::retire(Request& request) {
  if (const std::unique_ptr<SequenceState> sequence = std::move(request.sequence))
    model_.prefixes.adopt(*sequence, request.tokens, request.cache_salt);
}

void Batch::fail(Request& request, std::exception_ptr failure) {
  request.sequence.reset();
  announce(request, request.output->fail(std::move(failure)));
}

void Batch::announce(const Request& request, bool has_news) {
  if (has_news) news_.push_back(request.output);
}

}  // namespace deltatune
