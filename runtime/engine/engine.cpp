#include "runtime/engine/engine.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "runtime/device/host_memory.hpp"
#include "runtime/engine/expert_room.hpp"
#include "runtime/engine/memory_budget.hpp"
#include "runtime/engine/round.hpp"
#include "runtime/engine/runner.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

Error not_finite_on(const Target& target) {
  if (target.half_type() == DataType::f16) {
    return unavailable(
        "the logits are not finite: this model and prompt overflow the F16 that sm_{} computes in; use a "
        "card from sm_80 on, or --device cpu",
        target.sm);
  }
  return bad_input("the logits are not finite; check the checkpoint's weights for NaN and infinity");
}

/// Finishes the runner's raw reading for the caller, before the ids are committed. False if it is not finite.
bool finish_reading(BatchEntry& entry, Reading reading) {
  std::vector<float>& values = entry.reading;
  if (reading == Reading::mean_hidden) {
    for (float& value : values) value /= static_cast<float>(entry.ids.size());
  }
  const bool lacks_first = reading == Reading::scores && entry.sequence->length() == 0;
  if (lacks_first) values.front() = std::numeric_limits<float>::quiet_NaN();
  return std::all_of(values.begin() + (lacks_first ? 1 : 0), values.end(),
                     [](float value) { return std::isfinite(value); });
}

class Engine final : public Backend {
 public:
  Engine(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
         const EngineOptions& options)
      : target_(plan.target()),
        pool_(device, device_layout(plan), device.info().total_memory, headroom,
              log_bytes_per_row(plan.shape())),
        experts_(device, *weights, plan.shape(), options.may_shorten_slices),
        runner_(device, std::move(weights), std::move(plan), options) {
    experts_.take_free_memory();
    pool_.shorten_slices = [this] {
      const DeviceLock lock = pool_.lock();
      return experts_.shrink_to_a_layer() || runner_.workspace().shorten_slices(is_alone()) ||
             experts_.shrink();
    };
  }

  [[nodiscard]] CachePool& pool() override { return pool_; }
  [[nodiscard]] int token_count() const override { return runner_.token_count(); }

  [[nodiscard]] MemoryNeeds memory() const override {
    const DeviceLock lock = pool_.lock();
    return runner_.workspace().needs();
  }

  [[nodiscard]] ExpertStatistics expert_statistics() const override { return experts_.statistics(); }

  [[nodiscard]] std::size_t spare_bytes() const override {
    const DeviceLock lock = pool_.lock();
    return experts_.spare_bytes();
  }

  void require_room(int tokens, std::size_t reclaimable) override {
    const DeviceLock lock = pool_.lock();
    // If all that the pool holds counts as reclaimable, so do the other sequences.
    runner_.workspace().require_room(tokens, reclaimable + experts_.spare_bytes(), pool_.slack(),
                                     is_alone() || reclaimable >= pool_.bytes_held());
  }

 private:
  [[nodiscard]] bool is_alone() const { return pool_.states().blocks_in_use <= 1; }

  void run(const DeviceLock& device, std::span<BatchEntry> batch, const BatchOptions& options) override {
    std::vector<Progress> all;
    for (BatchEntry& entry : batch) all.push_back({&entry, entry.sequence->length(), entry.ids});
    const auto outgrows_a_slice = [&](const BatchEntry& entry) {
      return std::ssize(entry.ids) > runner_.workspace().slice();
    };
    if (std::ranges::any_of(batch, outgrows_a_slice)) runner_.workspace().restore_slices();
    if (std::ranges::any_of(batch, [](const BatchEntry& entry) { return entry.ids.size() > few_tokens; }))
      experts_.take_free_memory();
    runner_.run(all, options);
    experts_.update_statistics();
    for (const Progress& progress : all) {
      if (progress.position > progress.entry->sequence->length()) finish(device, progress, options);
    }
  }

  [[nodiscard]] int drafts_that_fit(int sequences) const override {
    return drafts_in_a_round(sequences, runner_.workspace().slice());
  }

  std::vector<std::vector<Token>> run_round(const DeviceLock& /*device*/,
                                            std::span<BatchEntry> batch) override {
    std::vector<std::vector<Token>> best_tokens = runner_.run_round(batch);
    experts_.update_statistics();
    return best_tokens;
  }

  void replay(const DeviceLock& /*device*/, const SequenceCache& sequence) override {
    runner_.replay(sequence);
  }

  void finish(const DeviceLock& device, const Progress& progress, const BatchOptions& options) const {
    BatchEntry& entry = *progress.entry;
    const bool is_finite = (progress.best_token || !options.commit) &&
                           (!options.reading || finish_reading(entry, *options.reading));
    if (!is_finite) entry.failure = std::make_exception_ptr(not_finite_on(target_));
    if (!options.commit) return;
    is_finite ? entry.sequence->commit(progress.position, progress.best_token.value())
              : entry.sequence->discard_uncommitted(device);
  }

  Target target_;
  mutable CachePool pool_;
  ExpertRoom experts_;
  Runner runner_;
};

}  // namespace

void require_room(const Device& device, const Plan& plan) {
  room_for_scratch(device, {least_needs(plan, device.free_memory()), shortest_slice});
  require_host_room(plan.shape(), placement_for(plan.shape(), device.free_memory()), available_host_memory());
}

std::unique_ptr<Backend> make_engine(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
                                     const EngineOptions& options) {
  return std::make_unique<Engine>(device, std::move(weights), std::move(plan), options);
}

std::vector<KernelSpec> kernels_needed(const Plan& plan) {
  DryRun dry_run = dry_run_passes(plan);
  for (const KernelSpec& kernel : kernels_of_upload(plan.shape())) dry_run.kernels.insert(kernel);
  return dry_run.kernel_list();
}

}  // namespace deltatune
