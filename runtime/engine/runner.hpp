#pragma once

#include <map>
#include <optional>
#include <span>

#include "runtime/engine/engine.hpp"
#include "runtime/engine/page_tables.hpp"
#include "runtime/engine/pass.hpp"
#include "runtime/engine/workspace.hpp"
#include "runtime/sampling/device_sampler.hpp"

namespace deltatune {

/// How far a batch entry has got.
struct Progress {
  BatchEntry* entry;
  int position;
  Ids ids;  ///< The ids still to run.
  /// The argmax. None if a logit is not finite, or the batch is not committed.
  std::optional<Token> best_token;
};

/// Packs a batch into passes and launches them, through CUDA graphs where it can. Its caller holds the device
/// lock.
class Runner {
 public:
  Runner(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
         const EngineOptions& options);

  /// Gives each entry its sampled token and its reading, which for hidden states is their sum.
  void run(std::span<Progress> batch, const BatchOptions& options);

  /// Both as in Backend.
  std::vector<std::vector<Token>> run_round(std::span<BatchEntry> batch);
  void replay(const SequenceCache& sequence);

  [[nodiscard]] Workspace& workspace() { return workspace_; }
  [[nodiscard]] const Workspace& workspace() const { return workspace_; }
  [[nodiscard]] int token_count() const { return token_count_; }

 private:
  /// As much of an entry as one pass takes.
  struct Chunk {
    [[nodiscard]] bool is_last() const { return ids.size() == progress->ids.size(); }

    Progress* progress;
    Ids ids;
  };

  [[nodiscard]] std::vector<Chunk> pack(std::span<Progress> batch, bool commit) const;
  [[nodiscard]] std::vector<kernels::SequenceInfo> infos_of(std::span<const Chunk> chunks) const;
  void make_read_only(std::span<kernels::SequenceInfo> infos);
  void run_pass(std::span<const Chunk> chunks, const BatchOptions& options);
  PassHeader launch(const BatchShape& batch_shape, std::span<kernels::SequenceInfo> infos,
                    const std::function<void(const PassHeader&)>& fill_header);
  void enqueue(const BatchShape& batch_shape, const PassHeader& on_device, const PassHeader& on_host);
  void sample(std::span<const Chunk> chunks);
  void sample_round(std::span<BatchEntry> batch, std::span<const kernels::SequenceInfo> infos,
                    const Token* ids);
  void draw(std::span<const SampleRequest> draws, std::span<SampledToken* const> results);
  std::vector<std::optional<Token>> best_tokens(const PassHeader& on_device, std::size_t count);
  void collect_readings(std::span<const Chunk> chunks, const BatchShape& batch_shape);

  Device& device_;
  std::shared_ptr<const DeviceWeights> weights_;
  Plan plan_;
  Dispatcher ops_{device_, plan_};
  CacheLayout cache_layout_;
  int token_count_;
  bool use_graphs_;
  AddressWindows windows_;
  Workspace workspace_;
  std::vector<kernels::Half*> scratch_pages_;  ///< The page tables of a read-only pass.
  std::map<BatchShape, Replay> graphs_;        ///< Empty for a batch shape that cannot be captured.
  int generation_of_graphs_ = 0;
};

}  // namespace deltatune
