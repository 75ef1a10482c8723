#include "tuner/model/ab_test.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/ops/fusions.hpp"
#include "tuner/model/tables.hpp"

namespace deltatune {
namespace {

AbTest race_against_baseline(ModelSession& session, const TuningState& tuning_state, const AbTestSetup& venue,
                             TunedChoices plan) {
  TunedChoices baseline = tuning_state.baseline();
  const ModelSubject subject = ModelSubject::pass(venue.size, baseline);
  plan.insert(baseline.begin(), baseline.end());
  if (venue.unfused) {
    baseline = without_fusions(baseline, venue.size, session.precision());
    plan = without_fusions(plan, venue.size, session.precision());
  }
  const Trial trial{session.race_task(venue.sustained),
                    as_subject(subject),
                    {as_trial_config(baseline), as_trial_config(plan)}};
  return {session.run(trial, session.journal_key_of(subject))};
}

/// The keys where the plan differs from the baseline. Those of the pass's own size are the likeliest cause of
/// a failure, and come last.
std::vector<Key> suspects_in(const TunedChoices& plan, const TuningState& tuning_state,
                             const PassSize& size) {
  const TunedChoices baseline = tuning_state.baseline();
  std::vector<Key> suspects;
  for (const auto& [key, choice] : plan) {
    if (!tuning_state.is_default(key, choice) && !baseline.contains(key)) suspects.push_back(key);
  }
  std::stable_partition(suspects.begin(), suspects.end(),
                        [&](const Key& key) { return pass_of(key) != size; });
  return suspects;
}

/// Bisects for the shortest prefix of `suspects` that fails, and withdraws that prefix's last choice.
void withdraw_culprit(ModelSession& session, TuningState& tuning_state, const AbTestSetup& venue,
                      const TunedChoices& plan, const std::vector<Key>& suspects, AbTest failed) {
  std::size_t passing = 0, failing = suspects.size();
  try {
    while (failing - passing > 1) {
      const std::size_t count = std::midpoint(passing, failing);
      TunedChoices some;
      for (const Key& key : std::span(suspects).first(count)) some[key] = plan.at(key);
      const AbTest ab_test = race_against_baseline(session, tuning_state, venue, some);
      (ab_test.report.passed() ? passing : failing) = count;
      if (!ab_test.report.passed()) failed = ab_test;
    }
  } catch (const OutOfTime&) {
    // The faulty choice is among these, so none may be saved.
    for (std::size_t i = passing; i < failing; ++i) tuning_state.reopen(suspects[i]);
    throw;
  }
  const Key& key = suspects[passing];
  session.tell_sequel(label_of(key),
                      fmt::format("withdrawing {}, which fails in the whole model at {} ({})",
                                  describe(plan.at(key)), label_of(venue.size), failed.summary()));
  tuning_state.reject(key, failed.report.fault);
}

}  // namespace

std::string summary_of(const PairedTimes& matchup) {
  return fmt::format("{:+.2f}%", 100 * (matchup.ratio - 1)) +
         (matchup.noise > 0 ? fmt::format(" ± {:.2f}", 100 * matchup.noise) : "");
}

std::string AbTest::summary() const {
  return report.passed() ? summary_of(result())
                         : fmt::format("{}: {:.400}", name_of(report.fault), report.detail);
}

AbTest AbTest::between_defaults() const {
  AbTest even = *this;
  const auto level = [](auto& sides) {
    if (!sides.empty()) sides.back() = sides.front();
  };
  level(even.report.samples);
  level(even.report.loads);
  level(even.report.millijoules);
  return even;
}

TunedChoices without_fusions(TunedChoices choices, const PassSize& size, Precision precision) {
  const Choice parts{std::string(unfused)};
  if (size.sequences > 1) return choices;
  if (size.tokens == 1)
    choices[{Operation::step, 1, typical_context(1, size.context), {.kv_bits = precision.kv_bits}}] = parts;
  if (size.tokens >= shortest_convolving) choices[{Operation::convolution, size.tokens}] = parts;
  return choices;
}

std::optional<AbTest> run_ab_test(ModelSession& session, TuningState& tuning_state, const AbTestSetup& venue,
                                  const std::function<TunedChoices()>& plan) {
  while (true) {
    const TunedChoices choices = plan();
    const AbTest ab_test = race_against_baseline(session, tuning_state, venue, choices);
    if (ab_test.report.passed()) return ab_test;
    const std::vector<Key> suspects = suspects_in(choices, tuning_state, venue.size);
    if (ab_test.report.culprit == 0 || suspects.empty()) {
      session.warn_once(fmt::format("the default plan fails on the whole model at {} ({})",
                                    label_of(venue.size), ab_test.summary()));
      return std::nullopt;
    }
    withdraw_culprit(session, tuning_state, venue, choices, suspects, ab_test);
  }
}

}  // namespace deltatune
