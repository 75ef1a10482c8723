#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "deltatune/experts.hpp"
#include "runtime/backend/draft.hpp"
#include "runtime/cache/snapshot.hpp"
#include "runtime/sampling/sampler.hpp"

namespace deltatune {

class SequenceState;

struct MemoryNeeds {
  std::size_t weights = 0;
  std::size_t scratch = 0;
  std::size_t per_sequence = 0;
  std::size_t per_token = 0;
};

/// What to report of some ids.
enum class Reading {
  scores,       ///< The log-probability of each id, given all before it. A sequence's first has NaN.
  last_hidden,  ///< After the final norm, as is the next.
  mean_hidden,
};

/// One sequence's part in a batch. The caller has checked the ids, and reserved room for them.
struct BatchEntry {
  SequenceState* sequence;
  Ids ids;                           ///< Empty to sample from the logits that the sequence has.
  const Sampler* sampler = nullptr;  ///< Chooses the token after the ids, which is not appended.

  /// Verified in the same pass, if every entry has one id and a sequence that is not empty. It is shortened
  /// to what there is room for, and filled in. See SequenceCache::keep_draft.
  Draft draft;

  SampledToken sampled;
  std::vector<SampledToken> after_drafts;  ///< What `sampled` would be after each draft.
  std::vector<float> reading;
  std::exception_ptr failure;  ///< Such as logits that are not finite. The sequence must then be reset.

  /// Of a round's rows.
  SampledToken& sampled_after(int row) { return row == 0 ? sampled : after_drafts[row - 1]; }

  /// A greedy choice comes with every pass.
  [[nodiscard]] bool needs_sampling() const { return sampler != nullptr && !sampler->takes_best_token(); }
};

void throw_first_failure(std::span<const BatchEntry> batch);

struct BatchOptions {
  std::optional<Reading> reading;

  /// False leaves the sequences as they are. Entries may then share one, and need no room in it. One that a
  /// single pass cannot hold is skipped, and its reading stays empty.
  bool commit = true;
};

/// A model ready to run, on the CPU or on a device. It must outlive its sequences, which may be used from
/// different threads.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual CachePool& pool() = 0;
  [[nodiscard]] virtual MemoryNeeds memory() const = 0;

  /// As of the latest pass. It does not wait for the device.
  [[nodiscard]] virtual ExpertStatistics expert_statistics() const { return {}; }

  /// What it holds of the device and would give up for sequences.
  [[nodiscard]] virtual std::size_t spare_bytes() const { return 0; }

  /// Logits from here on are padding.
  [[nodiscard]] virtual int token_count() const = 0;

  /// An empty sequence with room for `capacity` tokens. `stream` is a CUstream of the caller's, or null.
  [[nodiscard]] std::unique_ptr<SequenceState> start(int capacity, void* stream);

  /// Runs any amount of work, and returns when it is done. It throws only what is no one entry's fault.
  void forward(std::span<BatchEntry> batch, const BatchOptions& options = {});

  /// Reads each continuation as if it alone followed `prefix`, which may be empty and stays as it is. Throws
  /// if a value is not finite.
  std::vector<std::vector<float>> read(SequenceState& prefix, std::span<const Ids> continuations,
                                       Reading reading);

  /// Throws OutOfMemory, with the length that would fit, if a sequence of so many tokens cannot fit even
  /// after `reclaimable` bytes of the pool are freed.
  virtual void require_room(int /*tokens*/, std::size_t /*reclaimable*/) {}

 private:
  friend class SequenceState;

  bool forward_round(std::span<BatchEntry> batch);

  /// As `forward`, with the device locked. It may leave out the entries that do not need sampling.
  virtual void run(const DeviceLock& device, std::span<BatchEntry> batch, const BatchOptions& options) = 0;

  /// How many drafts each of so many sequences may have in one round.
  [[nodiscard]] virtual int drafts_that_fit(int /*sequences*/) const { return 0; }

  /// Replays what the sequences have kept of their last rounds, and runs another. It gives the best token
  /// after each row of each entry, or nothing if a logit is not finite.
  virtual std::vector<std::vector<Token>> run_round(const DeviceLock& /*device*/,
                                                    std::span<BatchEntry> /*batch*/) {
    return {};
  }

  /// Advances the sequence's recurrent state over the rows that it has kept of its round.
  virtual void replay(const DeviceLock& /*device*/, const SequenceCache& /*sequence*/) {}
};

/// A sequence's cache, and the work that its backend does for it alone.
class SequenceState final : public SequenceCache {
 public:
  SequenceState(Backend& backend, void* stream) : SequenceCache(backend.pool(), stream), backend_(backend) {}

  /// As `reserve`, but it also shrinks, and its error says how many tokens would fit.
  void set_capacity(int capacity);
  [[nodiscard]] std::unique_ptr<SequenceState> fork(int capacity) const;

  /// A batch of one entry, whose failure it throws.
  BatchEntry forward(Ids ids, const Sampler* sampler, std::optional<Reading> reading = {});
  void append(Ids ids) { forward(ids, nullptr); }
  std::vector<float> score(Ids ids) { return forward(ids, nullptr, Reading::scores).reading; }

  [[nodiscard]] Snapshot snapshot() const { return take_snapshot(*this); }
  void restore(const Snapshot& snapshot) { restore_snapshot(*this, snapshot, backend_.token_count()); }

 private:
  void replay(const DeviceLock& device) const override { backend_.replay(device, *this); }

  Backend& backend_;
};

}  // namespace deltatune
