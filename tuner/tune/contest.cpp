#include "tuner/tune/contest.hpp"

#include "runtime/support/hash.hpp"
#include "runtime/support/json.hpp"
#include "tuner/judge/judge.hpp"
#include "tuner/measure/blocks.hpp"
#include "tuner/tune/points.hpp"

namespace deltatune {
namespace {

/// Alone, an operation finds its input in L2 and overlaps with no neighbour, which can be worth this much.
constexpr double near_winner_cost = 1.05;

Description knobs_of(const Key& key, const Choice& choice) {
  Json knobs{{"operation", operation_of(key)},
             {"tokens", key.tokens},
             {"context", key.context},
             {"variant", choice.variant}};
  knobs.update(Json(choice.knobs));
  if (!choice.algorithm.empty()) knobs["algorithm"] = hash_of(choice.algorithm).substr(0, 6);
  return knobs.dump();
}

/// It refers to all its arguments.
Field field_of(const ModelSession& session, const Contest& contest, const Hints& hints,
               const TunedChoices& others) {
  const ModelSubject subject = ModelSubject::of(contest.key);
  const auto choice = [&](std::size_t index) -> const Choice& { return contest.candidates[index].choice; };
  return {.label = label_of(contest.key),
          .subject = as_subject(subject),
          .filing = session.filing_of(subject),
          .space = Space(points_of(contest.candidates)),
          .starts = starts_of(contest, hints.winners),
          .entrant =
              [&, choice](std::size_t index) {
                TunedChoices choices = others;
                choices[contest.key] = choice(index);
                return as_entrant(choices);
              },
          .describe = [choice](std::size_t index) { return describe(choice(index)); },
          .knobs = [&, choice](std::size_t index) { return knobs_of(contest.key, choice(index)); },
          .family = [choice](std::size_t index) { return choice(index).variant; },
          .is_barred =
              [&, choice](std::size_t index) {
                return hints.barred.contains(choice(index)) ||
                       hints.hopeless_variants.contains(choice(index).variant);
              }};
}

Entry entry_of(const Winner& winner, const Contest& contest, const Standings& standings,
               const DeviceInfo& device) {
  Entry entry;
  entry.choice = contest.candidates[winner.candidate].choice;
  entry.source_hash = contest.candidates[winner.candidate].source_hash;
  if (!entry.choice.algorithm.empty()) entry.cublas = device.cublas;
  if (!standings.cut_short) entry.search_hash = contest.search_hash;
  entry.release = this_release();
  entry.ms = winner.ms;
  entry.default_ms = winner.default_ms;
  entry.load = winner.load;
  entry.default_load = winner.default_load;
  entry.error = standings.of(winner.candidate).error;
  entry.decision = winner.decision;
  entry.confirmed = winner.candidate == 0 || is_schedule(contest.key.operation);
  entry.candidates = static_cast<int>(contest.candidates.size());
  entry.measured = static_cast<int>(standings.evaluations.size());
  for (const Evaluation& each : standings.evaluations) {
    if (each.fault != Fault::none) ++entry.rejected[std::string(name_of(each.fault))];
  }
  return entry;
}

/// The best other challenger, and the best of a variant that is neither its nor the winner's.
std::vector<Placing> near_winners_of(const Contest& contest, const Standings& standings) {
  std::vector<Placing> near;
  std::set<std::string> variants{contest.candidates[standings.winner->candidate].choice.variant};
  for (const Placing& each : standings.finalists) {
    if (each.candidate == 0 || each.candidate == standings.winner->candidate || each.cost > near_winner_cost)
      continue;
    const bool is_new = variants.insert(contest.candidates[each.candidate].choice.variant).second;
    if (near.empty() || (near.size() == 1 && is_new)) near.push_back(each);
  }
  return near;
}

}  // namespace

Ruling decide(ModelSession& session, const Contest& contest, const Hints& hints, const TunedChoices& others,
              Clock::time_point hurry) {
  const bool in_model = is_schedule(contest.key.operation);
  // The other schedule's passes are short enough for quick turns, and meet sustained load with their length.
  const Rules rules{.sustained = contest.key == prefill_key, .hurry = hurry};
  const Standings standings = judge(session, field_of(session, contest, hints, others), rules);
  Ruling ruling{.hopeless_variants = standings.hopeless_families};
  for (const Evaluation& each : standings.evaluations) {
    const Choice& choice = contest.candidates[each.candidate].choice;
    if (each.fault == Fault::timed_out) ruling.timed_out.insert(choice);
    if (each.fault == Fault::not_repeatable) ruling.racy.insert(choice);
  }
  if (!standings.winner) return ruling;

  const Winner& winner = *standings.winner;
  const auto entry_for = [&](const Placing& placing, const std::string& decision) {
    return entry_of(
        {placing.candidate, placing.ms, winner.default_ms, decision, placing.load, winner.default_load},
        contest, standings, session.device());
  };
  ruling.entry = entry_of(winner, contest, standings, session.device());
  if (const auto& second = standings.runner_up)
    ruling.entry->runner_up = {contest.candidates[second->candidate].choice, second->ms, second->load};
  if (!winner.default_ms) return ruling;
  if (winner.candidate != 0) ruling.fallback = entry_for({0, *winner.default_ms, winner.default_load}, "");
  for (const Placing& each : in_model ? std::vector<Placing>() : near_winners_of(contest, standings))
    ruling.near_winners.push_back(entry_for(each, "faster_in_model"));
  return ruling;
}

std::optional<double> time_default(ModelSession& session, const Contest& contest) {
  return screen_default(session, field_of(session, contest, {}, {}));
}

}  // namespace deltatune
