#include "tuner/model/tuning_task.hpp"

#include "runtime/support/hash.hpp"
#include "runtime/support/json.hpp"
#include "tuner/judge/judge.hpp"
#include "tuner/measure/blocks.hpp"
#include "tuner/model/points.hpp"

namespace deltatune {
namespace {

/// The longer an operation runs, the less its neighbours affect it, and the more its rivals cost to time.
constexpr double long_rival_cost = 1.05;
constexpr std::size_t most_long_rivals = 2;

Description knobs_of(const Key& key, const Choice& choice) {
  Json knobs{{"operation", operation_of(key)},
             {"tokens", key.tokens},
             {"context", key.context},
             {"variant", choice.variant}};
  knobs.update(Json(choice.knobs));
  if (!choice.algorithm.empty()) knobs["algorithm"] = hash_of(choice.algorithm).substr(0, 6);
  return knobs.dump();
}

/// The result holds references to all the arguments.
SearchSpace search_space_of(const ModelSession& session, const TuningTask& tuning_task, const Hints& hints) {
  const ModelSubject subject = is_schedule(tuning_task.key.operation)
                                   ? ModelSubject::pass(pass_of(tuning_task.key), hints.baseline)
                                   : ModelSubject{tuning_task.key};
  const auto choice = [&](std::size_t index) -> const Choice& {
    return tuning_task.candidates[index].choice;
  };
  return {.label = label_of(tuning_task.key),
          .subject = as_subject(subject),
          .journal_key = session.journal_key_of(subject),
          .space = Space(points_of(tuning_task.candidates)),
          .starts = starts_of(tuning_task, hints.winners),
          .trial_config =
              [&, choice](std::size_t index) {
                TunedChoices choices = hints.others;
                choices[tuning_task.key] = choice(index);
                return as_trial_config(choices);
              },
          .describe = [choice](std::size_t index) { return describe(choice(index)); },
          .knobs = [&, choice](std::size_t index) { return knobs_of(tuning_task.key, choice(index)); },
          .family = [choice](std::size_t index) { return choice(index).variant; },
          .is_barred =
              [&, choice](std::size_t index) {
                return hints.barred.contains(choice(index)) ||
                       hints.hopeless_variants.contains(choice(index).variant);
              }};
}

Entry entry_of(const Winner& winner, const TuningTask& tuning_task, const Ranking& ranking,
               const DeviceInfo& device) {
  Entry entry;
  entry.choice = tuning_task.candidates[winner.candidate].choice;
  entry.source_hash = tuning_task.candidates[winner.candidate].source_hash;
  if (!entry.choice.algorithm.empty()) entry.cublas = device.cublas;
  if (!ranking.cut_short) entry.search_hash = tuning_task.search_hash;
  entry.release = this_release();
  entry.ms = winner.ms;
  entry.default_ms = winner.default_ms;
  entry.load = winner.load;
  entry.default_load = winner.default_load;
  entry.error = ranking.of(winner.candidate).error;
  entry.decision = winner.decision;
  entry.confirmed = winner.candidate == 0 || is_schedule(tuning_task.key.operation);
  entry.candidates = static_cast<int>(tuning_task.candidates.size());
  entry.measured = static_cast<int>(ranking.evaluations.size());
  for (const Evaluation& each : ranking.evaluations) {
    if (each.fault != Fault::none) ++entry.rejected[std::string(name_of(each.fault))];
  }
  return entry;
}

/// The other finalists, and the stored choice whatever its rank: it may have won in its layer.
std::vector<FinalistResult> rivals_of(const TuningTask& tuning_task, const Ranking& ranking,
                                      const Hints& hints) {
  const bool is_long = tuning_task.key.tokens >= sustained_tokens;
  std::vector<FinalistResult> rivals;
  for (const FinalistResult& each : ranking.finalists) {
    if (!is_long || each.cost <= long_rival_cost) rivals.push_back(each);
  }
  const auto is_in_anyway = [&](std::size_t each) { return each == 0 || each == ranking.winner->candidate; };
  std::erase_if(rivals, [&](const FinalistResult& each) { return is_in_anyway(each.candidate); });
  if (is_long) rivals.resize(std::min(rivals.size(), most_long_rivals));

  for (const Evaluation& each : ranking.evaluations) {
    if (tuning_task.candidates[each.candidate].choice == hints.incumbent && each.fault == Fault::none &&
        !is_in_anyway(each.candidate) &&
        std::ranges::count(rivals, each.candidate, &FinalistResult::candidate) == 0)
      rivals.push_back({each.candidate, median(each.samples)});
  }
  return rivals;
}

}  // namespace

Decision decide(ModelSession& session, const TuningTask& tuning_task, const Hints& hints,
                Clock::time_point hurry, const OnFault& on_fault) {
  const auto tell_fault = [&](const Evaluation& each) {
    if (each.fault != Fault::none) on_fault(tuning_task.candidates[each.candidate].choice, each.fault);
  };
  // The MLP schedule's passes are short enough to interleave; the A/B tests of long passes put it under load.
  const Rules rules{.sustained = tuning_task.key == prefill_key, .hurry = hurry, .on_screened = tell_fault};
  const Ranking ranking = judge(session, search_space_of(session, tuning_task, hints), rules);
  std::ranges::for_each(ranking.evaluations, tell_fault);  // Faults found in the final.
  Decision decision{.hopeless_variants = ranking.hopeless_families};
  if (!ranking.winner) return decision;

  const Winner& winner = *ranking.winner;
  const auto entry_for = [&](const FinalistResult& finalist, const std::string& reason) {
    return entry_of(
        {finalist.candidate, finalist.ms, winner.default_ms, reason, finalist.load, winner.default_load},
        tuning_task, ranking, session.device());
  };
  decision.entry = entry_of(winner, tuning_task, ranking, session.device());
  if (const auto& second = ranking.runner_up)
    decision.entry->runner_up = {tuning_task.candidates[second->candidate].choice, second->ms, second->load};
  if (!winner.default_ms) return decision;
  if (winner.candidate != 0) decision.fallback = entry_for({0, *winner.default_ms, winner.default_load}, "");
  for (const FinalistResult& each : rivals_of(tuning_task, ranking, hints))
    decision.rivals.push_back(entry_for(each, "faster_in_layer"));
  return decision;
}

std::optional<double> time_default(ModelSession& session, const TuningTask& tuning_task) {
  return screen_default(session, search_space_of(session, tuning_task, {}));
}

}  // namespace deltatune
