// The harness for model tuning: how its subjects and configs are encoded between tuner and worker process.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/ops/plan.hpp"
#include "runtime/profile/profile.hpp"
#include "tuner/measure/harness.hpp"

namespace deltatune {

struct Candidate {
  Choice choice;
  std::string source_hash;
};

/// The pass in which a key's choice is used. Only batched decode has logits of many rows.
PassSize pass_of(const Key& key);

inline int rows_of(const Key& key) { return key.tokens * key.sequences; }

/// One operation, alone or in its layer, or a pass through the whole model at the key's size.
struct ModelSubject {
  Key key;
  bool whole_model = false;
  bool in_layer = false;
  TunedChoices baseline;  ///< A pass's logits are checked against those of the defaults with these.
  bool drafts = false;    ///< Rounds of speculative decoding, under the baseline.

  static ModelSubject rounds(int sequences, TunedChoices choices) {
    ModelSubject subject = pass({1, typical_context(1, 0), "", sequences}, std::move(choices));
    subject.drafts = true;
    return subject;
  }
  static ModelSubject layer(const Key& key) { return {.key = key, .in_layer = true}; }
  static ModelSubject pass(const PassSize& size, TunedChoices baseline = {}) {
    return {{Operation::prefill, size.tokens, size.context, {}, size.sequences},
            true,
            false,
            std::move(baseline)};
  }
};

Subject as_subject(const ModelSubject& subject);
TrialConfig as_trial_config(const TunedChoices& choices);
TrialConfig round_config(const RoundKind& round);
RoundKind round_in(const TrialConfig& trial_config);

/// Encode the query for a key's candidates, and decode a ModelHarness's reply.
Description ask_for_candidates(const Key& key);
std::vector<Candidate> candidates_in(const Description& answer);

/// A config is a set of choices, and an operation looks only at its own key.
class ModelExperiment : public Experiment {
 public:
  virtual Outcome check_choices(const TunedChoices& trial_config) = 0;
  virtual Stopwatch time_choices(const TunedChoices& trial_config) = 0;

 private:
  Outcome check(const TrialConfig& trial_config) final;
  Stopwatch stopwatch(const TrialConfig& trial_config, int samples_in_a_row) final;
};

/// The harness for one card and one model.
class ModelHarness : public Harness {
 public:
  /// The default first.
  [[nodiscard]] virtual std::vector<Candidate> candidates(const Key& key) = 0;
  [[nodiscard]] virtual std::vector<KernelSpec> kernels(const ModelSubject& subject,
                                                        const TunedChoices& trial_config) const = 0;

  /// Safe on any thread, at any time.
  virtual void compile(const KernelSpec& kernel) = 0;
  [[nodiscard]] virtual std::unique_ptr<ModelExperiment> prepare(const ModelSubject& subject) = 0;
  [[nodiscard]] virtual std::unique_ptr<Experiment> prepare_rounds(const ModelSubject& subject) = 0;

 private:
  Description answer(const Description& question) final;
  std::vector<Compilation> compilations(const Subject& subject, const TrialConfig& trial_config) final;
  std::unique_ptr<Experiment> set_up(const Subject& subject) final;
};

}  // namespace deltatune
