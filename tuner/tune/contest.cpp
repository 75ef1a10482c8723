#include "tuner/tune/contest.hpp"

#include <algorithm>
#include <map>

#include "tuner/search/search.hpp"
#include "tuner/tune/points.hpp"

namespace deltatune {
namespace {

/// Spaces up to this size are swept whole, and larger ones are searched.
constexpr int max_screenings = 80;

// Screenings are seconds apart, and the card's clock moves, so the final takes all that come close.
constexpr double finalist_ratio = 1.15;
constexpr std::size_t max_challengers = 6;
constexpr std::size_t max_whole_model_challengers = 3;
constexpr double winning_margin = 0.01;

// A variant is given up only when it is both far behind and costly to measure.
constexpr double far_behind = 10;
constexpr double costly_ms = 2;
constexpr int tries_before_giving_up = 2;

class Judge {
 public:
  Judge(Session& session, const Contest& contest, const TunedChoices& others)
      : session_(session), contest_(contest), others_(others) {
    tally_.candidates = static_cast<int>(contest.candidates.size());
    tally_.search_hash = contest.search_hash;
    tally_.release = this_release();
  }

  std::optional<double> screen(std::size_t index) {
    const Report report = run(Trial::Task::screen, {index});
    ++tally_.measured;
    if (!report.passed()) return std::nullopt;
    const double ms = median(report.samples.at(0));
    sound_[index] = {ms, report.error};
    return ms;
  }

  void screen_all(const Hints& hints, Clock::time_point hurry) {
    const Space space(points_of(contest_.candidates));
    const std::vector<std::size_t> starts = starts_of(contest_, hints.winners);

    Search search(space, starts, 0);
    for (std::size_t offered = 0; tally_.measured < max_screenings; ++offered) {
      const auto index = search.next();
      if (!index) break;
      if (offered >= starts.size() && !sound_.empty() && Clock::now() > hurry) {
        tally_.search_hash.clear();
        break;
      }
      const bool skipped = *index != 0 && !sound_.empty() && is_futile(choice_of(*index), hints);
      search.report(*index, skipped ? std::nullopt : screen(*index));
    }
    for (const auto& [index, result] : sound_) {
      const std::string& variant = choice_of(index).variant;
      if (is_hopeless(variant, 1)) ruling_.hopeless_variants.insert(variant);
    }
  }

  Ruling hold_final() {
    while (!sound_.empty() && !ruling_.entry) {
      const std::vector<std::size_t> finalists = pick_finalists();
      const Report race = run(Trial::Task::race, finalists);
      if (race.passed()) crown(finalists, race.samples);
    }
    return ruling_;
  }

 private:
  struct Result {
    double ms, error;
  };

  [[nodiscard]] const Choice& choice_of(std::size_t index) const { return contest_.candidates[index].choice; }

  [[nodiscard]] double best_ms() const {
    double best = 0;
    for (const auto& [index, result] : sound_) best = best == 0 ? result.ms : std::min(best, result.ms);
    return best;
  }

  [[nodiscard]] bool is_hopeless(const std::string& variant, int tries_needed) const {
    const double bar = std::max(costly_ms, far_behind * best_ms());
    int tries = 0;
    for (const auto& [index, result] : sound_) {
      if (choice_of(index).variant != variant) continue;
      if (result.ms < bar) return false;
      ++tries;
    }
    return tries >= tries_needed;
  }

  [[nodiscard]] bool is_futile(const Choice& choice, const Hints& hints) const {
    return hints.barred.contains(choice) || hints.hopeless_variants.contains(choice.variant) ||
           is_hopeless(choice.variant, tries_before_giving_up);
  }

  /// A candidate at fault is out for good.
  Report run(Trial::Task task, const std::vector<std::size_t>& indices) {
    Trial trial{task, Subject::of(contest_.key), {}, best_ms()};
    for (const std::size_t index : indices) {
      trial.entrants.push_back(others_);
      trial.entrants.back()[contest_.key] = choice_of(index);
    }
    Report report = session_.run(trial);
    if (!report.passed()) {
      const std::size_t culprit = indices.at(report.culprit);
      sound_.erase(culprit);
      ++tally_.rejected[std::string(name_of(report.fault))];
      if (report.fault == Fault::timed_out) ruling_.timed_out.insert(choice_of(culprit));
      if (report.fault == Fault::not_repeatable) ruling_.racy.insert(choice_of(culprit));
      session_.tell(fmt::format("{}: rejected {} as {}: {:.400}", label_of(contest_.key),
                                describe(choice_of(culprit)), name_of(report.fault), report.detail));
    }
    return report;
  }

  [[nodiscard]] std::vector<std::size_t> pick_finalists() const {
    const double bar = finalist_ratio * best_ms();
    std::vector<std::size_t> finalists;
    for (const auto& [index, result] : sound_) {
      if (index != 0 && result.ms <= bar) finalists.push_back(index);
    }
    std::ranges::stable_sort(finalists, {}, [&](std::size_t index) { return sound_.at(index).ms; });
    const bool whole_model = is_schedule(contest_.key.operation);
    finalists.resize(std::min(finalists.size(), whole_model ? max_whole_model_challengers : max_challengers));
    if (sound_.contains(0)) finalists.insert(finalists.begin(), 0);
    return finalists;
  }

  /// Leaves the ruling open if the winner does not repeat.
  void crown(const std::vector<std::size_t>& finalists, const std::vector<Samples>& samples) {
    const std::size_t fastest = fastest_of(samples);
    const bool has_default = finalists[0] == 0;
    const Matchup to_default = compare_rounds(samples[fastest], samples[0]);
    const std::size_t place = !has_default || to_default.is_faster(winning_margin) ? fastest : 0;
    if (!run(Trial::Task::repeat, {finalists[place]}).passed()) return;

    const double ms = median(samples[place]);
    if (!has_default) {
      ruling_.entry = entry_for(finalists[place], ms, std::nullopt, "default_rejected");
    } else if (place == 0) {
      ruling_.entry = entry_for(0, ms, ms, fastest == 0 ? "default_fastest" : "within_noise");
    } else {
      const double default_ms = ms / to_default.ratio;
      ruling_.entry = entry_for(finalists[place], ms, default_ms, "faster");
      ruling_.fallback = entry_for(0, default_ms, default_ms, "");
    }
  }

  [[nodiscard]] Entry entry_for(std::size_t index, double ms, std::optional<double> default_ms,
                                const char* decision) const {
    Entry entry = tally_;
    entry.choice = choice_of(index);
    entry.source_hash = contest_.candidates[index].source_hash;
    if (!entry.choice.algorithm.empty()) entry.cublas = session_.device().cublas;
    entry.ms = ms;
    entry.default_ms = default_ms;
    entry.error = sound_.at(index).error;
    entry.decision = decision;
    entry.confirmed = index == 0 || is_schedule(contest_.key.operation);
    return entry;
  }

  Session& session_;
  const Contest& contest_;
  const TunedChoices& others_;
  std::map<std::size_t, Result> sound_;  ///< Candidates that were screened and have no fault so far.
  Entry tally_;                          ///< What any entry for this key will say.
  Ruling ruling_;
};

}  // namespace

Ruling decide(Session& session, const Contest& contest, const Hints& hints, const TunedChoices& others,
              Clock::time_point hurry) {
  Judge judge(session, contest, others);
  judge.screen_all(hints, hurry);
  return judge.hold_final();
}

std::optional<double> time_default(Session& session, const Contest& contest) {
  return Judge(session, contest, {}).screen(0);
}

}  // namespace deltatune
