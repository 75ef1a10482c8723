#include "tuner/tune/contest.hpp"

#include "tuner/judge/judge.hpp"
#include "tuner/tune/points.hpp"

namespace deltatune {
namespace {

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

}  // namespace

Ruling decide(ModelSession& session, const Contest& contest, const Hints& hints, const TunedChoices& others,
              Clock::time_point hurry) {
  const Standings standings = judge(session, field_of(session, contest, hints, others), {.hurry = hurry});
  Ruling ruling{.hopeless_variants = standings.hopeless_families};
  for (const Evaluation& each : standings.evaluations) {
    const Choice& choice = contest.candidates[each.candidate].choice;
    if (each.fault == Fault::timed_out) ruling.timed_out.insert(choice);
    if (each.fault == Fault::not_repeatable) ruling.racy.insert(choice);
  }
  if (const auto& winner = standings.winner) {
    ruling.entry = entry_of(*winner, contest, standings, session.device());
    if (winner->candidate != 0 && winner->default_ms) {
      ruling.fallback =
          entry_of({0, *winner->default_ms, winner->default_ms}, contest, standings, session.device());
    }
  }
  return ruling;
}

std::optional<double> time_default(ModelSession& session, const Contest& contest) {
  return screen_default(session, field_of(session, contest, {}, {}));
}

}  // namespace deltatune
