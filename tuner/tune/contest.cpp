#include "tuner/tune/contest.hpp"

#include "runtime/support/hash.hpp"
#include "runtime/support/json.hpp"
#include "tuner/judge/judge.hpp"
#include "tuner/measure/blocks.hpp"
#include "tuner/tune/points.hpp"

namespace deltatune {
namespace {

/// The longer an operation runs, the less it minds its neighbours, and the more its rivals cost to time.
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

/// It refers to all its arguments.
Field field_of(const ModelSession& session, const Contest& contest, const Hints& hints) {
  const ModelSubject subject = is_schedule(contest.key.operation)
                                   ? ModelSubject::pass(pass_of(contest.key), hints.baseline)
                                   : ModelSubject{contest.key};
  const auto choice = [&](std::size_t index) -> const Choice& { return contest.candidates[index].choice; };
  return {.label = label_of(contest.key),
          .subject = as_subject(subject),
          .filing = session.filing_of(subject),
          .space = Space(points_of(contest.candidates)),
          .starts = starts_of(contest, hints.winners),
          .entrant =
              [&, choice](std::size_t index) {
                TunedChoices choices = hints.others;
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

/// The other finalists, and the incumbent wherever it came: it may have won in its layer.
std::vector<Placing> rivals_of(const Contest& contest, const Standings& standings, const Hints& hints) {
  const bool is_long = contest.key.tokens >= sustained_tokens;
  std::vector<Placing> rivals;
  for (const Placing& each : standings.finalists) {
    if (!is_long || each.cost <= long_rival_cost) rivals.push_back(each);
  }
  const auto is_in_anyway = [&](std::size_t each) {
    return each == 0 || each == standings.winner->candidate;
  };
  std::erase_if(rivals, [&](const Placing& each) { return is_in_anyway(each.candidate); });
  if (is_long) rivals.resize(std::min(rivals.size(), most_long_rivals));

  for (const Evaluation& each : standings.evaluations) {
    if (contest.candidates[each.candidate].choice == hints.incumbent && each.fault == Fault::none &&
        !is_in_anyway(each.candidate) && std::ranges::count(rivals, each.candidate, &Placing::candidate) == 0)
      rivals.push_back({each.candidate, median(each.samples)});
  }
  return rivals;
}

}  // namespace

Ruling decide(ModelSession& session, const Contest& contest, const Hints& hints, Clock::time_point hurry,
              const OnFault& on_fault) {
  const auto tell_fault = [&](const Evaluation& each) {
    if (each.fault != Fault::none) on_fault(contest.candidates[each.candidate].choice, each.fault);
  };
  // The other schedule's passes are short enough for quick turns, and meet sustained load with their length.
  const Rules rules{.sustained = contest.key == prefill_key, .hurry = hurry, .on_screened = tell_fault};
  const Standings standings = judge(session, field_of(session, contest, hints), rules);
  std::ranges::for_each(standings.evaluations, tell_fault);  // Those of the final.
  Ruling ruling{.hopeless_variants = standings.hopeless_families};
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
  for (const Placing& each : rivals_of(contest, standings, hints))
    ruling.rivals.push_back(entry_for(each, "faster_in_layer"));
  return ruling;
}

std::optional<double> time_default(ModelSession& session, const Contest& contest) {
  return screen_default(session, field_of(session, contest, {}));
}

}  // namespace deltatune
