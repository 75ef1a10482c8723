// Benchmarked alone, a kernel finds its input in L2 and overlaps with no neighbour. So a key's finalists are
// timed again inside their layer, and that picks the winner.
#include <algorithm>

#include "tuner/model/ab_test.hpp"

namespace deltatune {
namespace {

/// Of the layer's time. A finalist that did not win alone must gain this much to take over.
constexpr double takeover_margin = 0.003;

/// The default first, then the standalone winner if it differs, then the rivals.
std::vector<Entry> finalists_of(const TuningState& tuning_state, const Key& key) {
  std::vector<Entry> finalists{tuning_state.entries.at(key)};
  if (tuning_state.fallbacks.contains(key))
    finalists.insert(finalists.begin(), tuning_state.fallbacks.at(key));
  for (const Entry& rival : tuning_state.rivals.at(key)) {
    if (!tuning_state.fault_of(key, rival.choice)) finalists.push_back(rival);
  }
  return finalists;
}

class InLayerRanking {
 public:
  InLayerRanking(ModelSession& session, TuningState& tuning_state, const Key& key)
      : session_(session), tuning_state_(tuning_state), key_(key) {}

  void hold() {
    finalists_ = finalists_of(tuning_state_, key_);
    while (finalists_.size() > 1) {
      const Report report = race();
      if (!report.passed()) {
        // If the default fails, any kernel of the layer may be at fault. The whole-model test will show it.
        if (report.culprit == 0) return;
        drop(report.culprit, report);
        continue;
      }
      const std::size_t best = best_of(report.costs());
      const Report repeats = best > place_of_winner() ? repeat(finalists_[best].choice) : Report();
      if (repeats.passed()) return pick_winner(best, report.costs());
      drop(best, repeats);
    }
  }

 private:
  /// The index of the finalist that won the standalone benchmark.
  [[nodiscard]] std::size_t place_of_winner() const { return tuning_state_.fallbacks.contains(key_) ? 1 : 0; }

  Report race() {
    const ModelSubject subject = ModelSubject::layer(key_);
    TunedChoices choices = tuning_state_.choices();
    std::erase_if(choices, [&](const auto& other) { return rows_of(other.first) != rows_of(key_); });
    choices = without_fusions(choices, pass_of(key_), session_.precision());
    Trial trial{session_.race_task(false), as_subject(subject)};
    for (const Entry& finalist : finalists_) {
      choices[key_] = finalist.choice;
      trial.trial_configs.push_back(as_trial_config(choices));
    }
    return session_.run(trial, session_.journal_key_of(subject));
  }

  Report repeat(const Choice& choice) {
    const Trial trial{Trial::Task::repeat, as_subject({key_}), {as_trial_config({{key_, choice}})}};
    return session_.run(trial, session_.journal_key_of({key_}));
  }

  /// The standalone winner has already shown a gain, so here it needs no margin over the default.
  [[nodiscard]] std::size_t best_of(const std::vector<Samples>& costs) const {
    const std::size_t winner = place_of_winner();
    const std::size_t holder = compare_rounds(costs[winner], costs[0]).ratio < 1 ? winner : 0;
    const std::size_t fastest = fastest_of(costs);
    return compare_rounds(costs[fastest], costs[holder]).is_faster(takeover_margin) ? fastest : holder;
  }

  void drop(std::size_t place, const Report& report) {
    const Choice choice = finalists_[place].choice;
    tell(fmt::format("rejected {} as {}: {:.400}", describe(choice), name_of(report.fault), report.detail));
    if (place == place_of_winner()) tuning_state_.revert_to_default(key_, "lost_in_layer", report.fault);
    tuning_state_.note_fault(key_, choice, report.fault);
    finalists_.erase(finalists_.begin() + static_cast<std::ptrdiff_t>(place));
  }

  void pick_winner(std::size_t best, const std::vector<Samples>& costs) {
    const std::size_t winner = place_of_winner();
    const auto told = [&](std::size_t place, const char* verdict) {
      tell(fmt::format("{} {} the default in its layer ({})", describe(finalists_[place].choice), verdict,
                       summary_of(compare_rounds(costs[place], costs[0]))));
    };
    if (best > 0) told(best, best == winner ? "beats" : "takes over, and beats");
    if (best > winner) tuning_state_.promote(key_, finalists_[best]);
    if (best < winner) {
      told(winner, "does not beat");
      tuning_state_.revert_to_default(key_, "lost_in_layer");
    }
  }

  void tell(const std::string& text) { session_.tell_sequel(label_of(key_), text); }

  ModelSession& session_;
  TuningState& tuning_state_;
  Key key_;
  std::vector<Entry> finalists_;
};

}  // namespace

void rank_in_layer(ModelSession& session, TuningState& tuning_state, const Key& key) {
  InLayerRanking(session, tuning_state, key).hold();
  tuning_state.rivals.erase(key);
  tuning_state.withdraw_unsound_choices();
}

}  // namespace deltatune
