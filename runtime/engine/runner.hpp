#pragma once

#include <map>
#include <optional>
#include <span>

#include "runtime/engine/engine.hpp"
#include "runtime/engine/pass.hpp"
#include "runtime/engine/turns.hpp"
#include "runtime/engine/workspace.hpp"

namespace deltatune {

/// Ids for one sequence, and what comes of them.
struct Job {
  const StateMemory* state;
  int position;
  Ids ids;

  /// Leaves the state as it is, and may share it with other jobs. It must share no cache, and the ids must
  /// fit a slice.
  bool read_only = false;

  std::optional<Token> best_token;  ///< None if a logit is not finite, or the job is read-only.
  std::vector<float> reading;       ///< Of hidden states, their sum.
};

/// What all sequences of a model share: its plan, memory and graphs. Its callers take turns.
class Runner {
 public:
  Runner(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
         const EngineOptions& options);

  /// Packs the jobs into as few passes as it can. Either all are read-only, or none is.
  void run(std::span<Job> jobs, std::optional<Reading> reading = {});

  [[nodiscard]] Turns& turns() { return turns_; }
  [[nodiscard]] StatePool& pool() { return pool_; }
  [[nodiscard]] Workspace& workspace() { return workspace_; }
  [[nodiscard]] const WorkspaceLayout& layout();
  [[nodiscard]] Device& device() const { return pool_.device(); }
  [[nodiscard]] const ModelShape& shape() const { return plan_.shape(); }
  [[nodiscard]] int token_count() const { return token_count_; }

 private:
  /// As much of a job as one pass takes.
  struct Piece {
    Job* job;
    Ids ids;
  };

  [[nodiscard]] std::vector<Piece> pack(std::span<Job> jobs) const;
  [[nodiscard]] std::vector<kernels::Step> steps_of(std::span<const Piece> pieces);
  void run_pass(std::span<const Piece> pieces, std::optional<Reading> reading);
  void enqueue(const PassForm& form, const PassHeader& on_device, const PassHeader& on_host);
  void collect_readings(std::span<const Piece> pieces, const PassForm& form);

  std::shared_ptr<const DeviceWeights> weights_;
  Plan plan_;
  int token_count_;
  bool use_graphs_;
  Turns turns_;
  StatePool pool_;
  Workspace workspace_;
  std::map<PassForm, Replay> graphs_;  ///< Empty for a form that cannot be captured.
};

}  // namespace deltatune
