#include "runtime/backend/backend.hpp"

#include <algorithm>

#include "runtime/device/nvtx.hpp"

namespace deltatune {

void throw_first_failure(std::span<const BatchEntry> batch) {
  for (const BatchEntry& entry : batch) {
    if (entry.failure) std::rethrow_exception(entry.failure);
  }
}

std::unique_ptr<SequenceState> Backend::start(int capacity, void* stream) {
  auto sequence = std::make_unique<SequenceState>(*this, stream);
  sequence->set_capacity(capacity);
  return sequence;
}

void Backend::forward(std::span<BatchEntry> batch, const BatchOptions& options) {
  const NvtxRange range("forward");
  const auto has_work = [](const BatchEntry& entry) { return !entry.ids.empty() || entry.needs_sampling(); };
  if (!forward_round(batch) && std::ranges::any_of(batch, has_work)) {
    const DeviceLock device = batch.front().sequence->lock();
    for (BatchEntry& entry : batch) {
      entry.draft = {};
      if (!entry.ids.empty()) entry.sequence->settle(device);
    }
    run(device, batch, options);
  }
  for (BatchEntry& entry : batch) {
    if (!entry.needs_sampling()) entry.sampled.token = entry.sequence->best_token();
  }
}

/// Drafts are only ever a shortcut. Where they cannot be verified, it returns false and a plain pass follows.
bool Backend::forward_round(std::span<BatchEntry> batch) {
  const auto has_drafts = [&] {
    return std::ranges::any_of(batch, [](const BatchEntry& entry) { return entry.draft.count > 0; });
  };
  if (!has_drafts()) return false;
  for (BatchEntry& entry : batch) {
    if (!entry.sequence->reserve_round(1 + entry.draft.count)) return false;
  }
  const DeviceLock device = batch.front().sequence->lock();
  const int most = drafts_that_fit(static_cast<int>(batch.size()));
  for (BatchEntry& entry : batch) {
    entry.draft.shorten_to(most);
    entry.after_drafts.resize(entry.draft.count);
  }
  if (!has_drafts()) return false;

  std::vector<std::vector<Token>> best_tokens = run_round(device, batch);
  if (best_tokens.empty()) {  // A wrong draft may overflow where the right token does not.
    for (BatchEntry& entry : batch) entry.sequence->abandon_round(device);
    return false;
  }
  for (std::size_t i = 0; i < batch.size(); ++i) {
    BatchEntry& entry = batch[i];
    for (int draft = 0; !entry.needs_sampling() && draft < entry.draft.count; ++draft)
      entry.after_drafts[draft].token = best_tokens[i][1 + draft];
    entry.sequence->commit_round(std::move(best_tokens[i]));
  }
  return true;
}

std::vector<std::vector<float>> Backend::read(SequenceState& prefix, std::span<const Ids> continuations,
                                              Reading reading) {
  std::vector<BatchEntry> batch;
  for (const Ids ids : continuations) batch.push_back({&prefix, ids});
  forward(batch, {reading, false});
  throw_first_failure(batch);

  std::vector<std::vector<float>> readings;
  for (BatchEntry& entry : batch) {
    if (entry.reading.empty()) {
      const int length = prefix.length() + static_cast<int>(entry.ids.size());
      entry.reading = prefix.fork(length)->forward(entry.ids, nullptr, reading).reading;
    }
    readings.push_back(std::move(entry.reading));
  }
  return readings;
}

void SequenceState::set_capacity(int capacity) {
  const CacheLayout& layout = pool().layout();
  // What can never fit is refused before anything is evicted for it.
  if (capacity * layout.token_bytes() > pool().bytes_held())
    backend_.require_room(capacity, pool().bytes_held());
  try {
    reserve(capacity);
  } catch (const OutOfMemory&) {
    const std::size_t own = layout.state_bytes() + page_table().size() * layout.page_bytes();
    backend_.require_room(capacity, pool().bytes_held() - pool().bytes_in_use() + own);
    throw;
  }
  shrink_to(capacity);
}

std::unique_ptr<SequenceState> SequenceState::fork(int capacity) const {
  auto twin = std::make_unique<SequenceState>(backend_, stream());
  twin->resume(*this);
  twin->set_capacity(capacity);
  return twin;
}

BatchEntry SequenceState::forward(Ids ids, const Sampler* sampler, std::optional<Reading> reading) {
  BatchEntry entry{this, ids, sampler};
  backend_.forward({&entry, 1}, {reading});
  throw_first_failure({&entry, 1});
  return entry;
}

}  // namespace deltatune
