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
  if (std::ranges::any_of(batch, has_work)) run(batch.front().sequence->lock(), batch, options);
  for (BatchEntry& entry : batch) {
    if (!entry.needs_sampling()) entry.sampled.token = entry.sequence->best_token();
  }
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
