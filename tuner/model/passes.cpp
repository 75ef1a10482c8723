// The whole-model phase of a tune, which needs the weights. It goes through the pass sizes in order.
#include <algorithm>

#include "runtime/ops/fusions.hpp"
#include "tuner/measure/blocks.hpp"
#include "tuner/model/ab_test.hpp"
#include "tuner/model/tables.hpp"
#include "tuner/model/whole_model.hpp"

namespace deltatune {
namespace {

class PassTuner {
 public:
  PassTuner(ModelSession& session, const ModelShape& shape, TuningState& tuning_state)
      : session_(session), shape_(shape), tuning_state_(tuning_state) {
    for (const Key& key : tuning_state.pending) {
      if (is_schedule(key.operation) || tuning_state.entries.contains(key))
        keys_by_size_[pass_of(key)].push_back(key);
    }
  }

  void run() {
    for_each_size(&PassTuner::rank_in_layers);
    for_each_size(&PassTuner::tune_schedules);
    // A choice that fails at one size may have been in the plans that were timed before.
    for (std::optional<std::size_t> failures; failures != tuning_state_.suspect.size();) {
      failures = tuning_state_.suspect.size();
      for_each_size(&PassTuner::time_against_defaults);
    }
  }

 private:
  using Keys = std::vector<Key>;

  /// A size that does not fit the card ends the work on it and on all that are larger.
  void for_each_size(void (PassTuner::*work)(const PassSize&, const Keys&)) {
    for (const auto& [size, keys] : keys_by_size_) {
      try {
        if (fits(size) && !failed_.contains(size)) (this->*work)(size, keys);
      } catch (const SetUpFailed& error) {
        misfits_.push_back(size);
        session_.warn_once(fmt::format(
            "cannot run the whole model on {} or more ({}); keeping each operation's own winner there",
            label_of(size), error.what()));
      }
      for (const Key& key : keys) {
        if (!fits(size) && !tuning_state_.entries.contains(key)) tuning_state_.given_up.insert(key);
      }
    }
  }

  [[nodiscard]] bool fits(const PassSize& size) const {
    return std::ranges::none_of(misfits_, [&](const PassSize& misfit) {
      return size.sequences >= misfit.sequences &&
             size.tokens + size.context >= misfit.tokens + misfit.context;
    });
  }

  /// Runs an A/B test. If even the defaults fail, nothing can be verified, and the size's keys are given up.
  std::optional<AbTest> ab_test_at(const AbTestSetup& venue, const std::function<TunedChoices()>& plan) {
    std::optional<AbTest> ab_test = run_ab_test(session_, tuning_state_, venue, plan);
    if (ab_test) return ab_test;
    failed_.insert(venue.size);
    tuning_state_.passes.erase(venue.size);
    for (const Key& key : keys_by_size_.at(venue.size)) tuning_state_.give_up(key);
    return std::nullopt;
  }

  void revert_to_default(const Key& key, const AbTest& ab_test) {
    session_.tell_sequel(
        label_of(key), fmt::format("keeping the default, as {} is part of a plan that does not beat it ({})",
                                   describe(tuning_state_.entries.at(key).choice), ab_test.summary()));
    tuning_state_.revert_to_default(key, "lost_in_model");
  }

  void confirm(const Key& key, const AbTest& ab_test) {
    tuning_state_.entries.at(key).confirmed = true;
    session_.tell_sequel(label_of(key), fmt::format("confirmed in the whole model ({})", ab_test.summary()));
  }

  [[nodiscard]] Keys in_doubt_among(Keys keys) const {
    std::erase_if(keys, [&](const Key& key) { return !tuning_state_.is_in_doubt(key); });
    return keys;
  }

  /// Times each operation's finalists in their layer. Where a fusion may later hide the winners from the
  /// whole model, or is about to be measured against them, they are A/B tested now with fusions off.
  void rank_in_layers(const PassSize& size, const Keys& keys) {
    for (const Key& key : keys) {
      if (tuning_state_.entries.contains(key) && tuning_state_.rivals.contains(key))
        rank_in_layer(session_, tuning_state_, key);
    }
    if (without_fusions({}, size, session_.precision()).empty() || in_doubt_among(keys).empty()) return;
    const auto ab_test = ab_test_at({.size = size, .unfused = true}, [&] {
      TunedChoices winners;
      for (const Key& key : in_doubt_among(keys)) winners[key] = tuning_state_.entries.at(key).choice;
      return winners;
    });
    if (!ab_test) return;
    for (const Key& key : in_doubt_among(keys))
      ab_test->result().is_slower(chance_margin) ? revert_to_default(key, *ab_test) : confirm(key, *ab_test);
  }

  void tune_schedules(const PassSize& /*size*/, const Keys& keys) {
    for (const Key& key : keys) {
      if (!tuning_state_.is_open_schedule(key)) continue;
      session_.tell(
          summary_of(key, search_key(session_, tuning_state_, key, {}, Clock::time_point::max()).entry));
    }
  }

  /// Whether a fusion does the operation's work in a pass of its size, whose time then says nothing of it.
  [[nodiscard]] bool is_fused_away(const Key& key) const {
    return std::ranges::any_of(
        without_fusions({}, pass_of(key), session_.precision()), [&](const auto& parts) {
          const auto fusion = tuning_state_.entries.find(parts.first);
          return fusion != tuning_state_.entries.end() && fusion->second.choice != parts.second &&
                 key.operation != Operation::attention &&
                 std::ranges::count(operations_within(parts.first.operation), key.operation) > 0;
        });
  }

  [[nodiscard]] Keys challengers_among(Keys keys) const {
    std::erase_if(
        keys, [&](const Key& key) { return !tuning_state_.fallbacks.contains(key) || is_fused_away(key); });
    return keys;
  }

  /// The MLP chunk and the prefill chunk apply to all lengths, but affect only passes longer than the chunk.
  [[nodiscard]] bool bears_on(const Key& schedule, const PassSize& size) const {
    const auto cuts = [&](const Choice& choice) {
      return std::ranges::all_of(choice.knobs, [&](const auto& knob) { return knob.second < size.tokens; });
    };
    return cuts(tuning_state_.entries.at(schedule).choice) ||
           cuts(tuning_state_.tuning_tasks.at(schedule).candidates[0].choice);
  }

  static bool is_shared(const Key& key) {
    return key.operation == Operation::mlp || key.operation == Operation::prefill;
  }

  [[nodiscard]] Keys shared_challengers_at(const PassSize& size) const {
    Keys keys;
    for (const auto& [key, fallback] : tuning_state_.fallbacks) {
      if (is_shared(key) && bears_on(key, size)) keys.push_back(key);
    }
    return keys;
  }

  /// Ignores the kernels for a prompt's last token. A chunked prefill also uses the choices of other sizes.
  [[nodiscard]] bool runs_only_defaults(const PassSize& size) const {
    return size != pass_of(prefill_key) && std::ranges::all_of(tuning_state_.entries, [&](const auto& entry) {
             const Key& key = entry.first;
             const bool is_met =
                 is_shared(key) ? bears_on(key, size) : rows_of(key) == size.tokens * size.sequences;
             return !is_met || tuning_state_.is_default(key, entry.second.choice) || is_fused_away(key);
           });
  }

  /// A/B tests the plan and reverts regressions, such as a winner that was only lucky in its layer. For a
  /// long pass this is the first test under sustained load, so there the plan must show a gain. A choice that
  /// all lengths share is reverted on a clear regression at any length.
  std::optional<AbTest> revert_regressions(const PassSize& size, const Keys& keys) {
    const AbTestSetup venue{size, size.tokens >= sustained_tokens};
    const auto plan = [&] { return tuning_state_.choices(); };
    std::optional<AbTest> ab_test = ab_test_at(venue, plan);
    const auto withdraw = [&](const Keys& losers) {
      for (const Key& key : losers) {
        std::erase_if(tuning_state_.passes,
                      [&](const auto& timed) { return is_shared(key) && bears_on(key, timed.first); });
        revert_to_default(key, *ab_test);
      }
      if (losers.empty()) return;
      ab_test = runs_only_defaults(size) ? ab_test->between_defaults() : ab_test_at(venue, plan);
    };
    if (ab_test && ab_test->result().ratio > 1 - (venue.sustained ? chance_margin : 0))
      withdraw(challengers_among(keys));
    if (ab_test && ab_test->result().is_slower(2 * chance_margin)) withdraw(shared_challengers_at(size));
    return ab_test;
  }

  void time_against_defaults(const PassSize& size, const Keys& keys) {
    // Timing the other sizes would only measure again the winners of the same length without a context.
    const bool is_worth_a_time = size.context == 0 || size.tokens <= few_tokens ||
                                 (size.context == long_context && size.tokens < sustained_tokens);
    if (!is_worth_a_time && challengers_among(keys).empty()) return;
    const std::optional<AbTest> ab_test = revert_regressions(size, keys);
    if (!ab_test) return;
    for (const Key& key : in_doubt_among(keys)) confirm(key, *ab_test);
    const Report& report = ab_test->report;
    const double default_ms = median(report.samples[0]);
    const PassTime time{default_ms * compare_rounds(report.samples[1], report.samples[0]).ratio, default_ms,
                        report.load_of(1), report.load_of(0)};
    const std::size_t layers = layers_to_time(shape_, size.tokens + size.context).size();
    const bool is_whole = layers == shape_.layers.size();
    if (is_whole) tuning_state_.passes[size] = time;
    session_.tell(fmt::format("{}, {}: {:.4g} -> {:.4g} ms ({}: {})",
                              is_whole ? "whole model" : fmt::format("{} layers", layers), label_of(size),
                              default_ms, time.ms, name_of(session_.objective()), ab_test->summary()));
  }

  ModelSession& session_;
  const ModelShape& shape_;
  TuningState& tuning_state_;
  std::map<PassSize, Keys> keys_by_size_;
  std::vector<PassSize> misfits_;
  std::set<PassSize> failed_;  ///< Sizes at which the defaults failed.
};

}  // namespace

void tune_whole_model(ModelSession& session, const ModelShape& shape, TuningState& tuning_state) {
  PassTuner(session, shape, tuning_state).run();
}

}  // namespace deltatune
