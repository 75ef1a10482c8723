#include "tuner/model/rounds.hpp"

#include "runtime/engine/round_costs.hpp"
#include "tuner/workloads/decode_batch.hpp"

namespace deltatune {
namespace {

class RoundTimer final : public Experiment {
 public:
  RoundTimer(Device& device, std::unique_ptr<Backend> engine, int sequences)
      : engine_(std::move(engine)), batch_(device, *engine_, usual_decode_context, sequences) {}

  /// A round is timed, not chosen, so there is no rival to hold it against. It throws if it cannot run.
  Outcome check(const TrialConfig& trial_config) override {
    stopwatch(trial_config, 1)();
    return {};
  }

  Stopwatch stopwatch(const TrialConfig& trial_config, int /*samples_in_a_row*/) override {
    return [this, kind = round_in(trial_config)] { return batch_.time_step(kind.drafter, kind.depth); };
  }

 private:
  std::unique_ptr<Backend> engine_;
  DecodeBatch batch_;
};

std::vector<RoundCost> race_rounds(ModelSession& session, const TunedChoices& choices,
                                   std::span<const RoundKind> rounds) {
  const ModelSubject subject = ModelSubject::rounds(rounds.front().sequences, choices);
  Trial trial{Trial::Task::race, as_subject(subject), {round_config(RoundKind())}};
  for (const RoundKind& round : rounds) trial.trial_configs.push_back(round_config(round));
  const Report report = session.run(trial, session.journal_key_of(subject));
  if (!report.passed()) throw SetUpFailed(ErrorKind::unavailable, report.detail);
  std::vector<RoundCost> costs;
  for (std::size_t i = 0; i < rounds.size(); ++i)
    costs.push_back({rounds[i], median(report.samples[i + 1]), median(report.samples[0])});
  return costs;
}

}  // namespace

std::vector<RoundCost> measure_rounds(ModelSession& session, const TunedChoices& choices,
                                      bool has_mtp_block) {
  std::map<int, std::vector<RoundKind>> by_sequences;
  for (const RoundKind& round : tuned_rounds(has_mtp_block)) by_sequences[round.sequences].push_back(round);
  std::vector<RoundCost> costs;
  for (const auto& [sequences, rounds] : by_sequences) {
    try {
      std::ranges::copy(race_rounds(session, choices, rounds), std::back_inserter(costs));
    } catch (const SetUpFailed& error) {
      session.tell(fmt::format("no drafts for {} or more sequences: {}", sequences, error.what()));
      break;
    } catch (const OutOfTime&) {
      return {};
    }
  }
  return costs;
}

std::unique_ptr<Experiment> set_up_rounds(Device& device, std::shared_ptr<const DeviceWeights> weights,
                                          const Plan& plan, int sequences) {
  const EngineOptions options{.slice_limit = usual_decode_context, .may_shorten_slices = false};
  return std::make_unique<RoundTimer>(device, make_engine(device, std::move(weights), plan, options),
                                      sequences);
}

}  // namespace deltatune
