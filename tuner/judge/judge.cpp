// The tuning loop for one search space: screening, the final among the best, and the determinism check.
#include "tuner/judge/judge.hpp"

#include <algorithm>
#include <map>

#include "tuner/search/search.hpp"

namespace deltatune {
namespace {

// Screenings are seconds apart and the card's clock drifts, so all candidates close to the best are timed
// again, interleaved, in a final.
struct Final {
  double slowest;  ///< Cutoff, as a multiple of the best screening time.
  std::size_t challengers;
};
constexpr Final usual_final{1.15, 6};
constexpr Final energy_final{1.3, 4};  // A slower candidate can make up for it in power.
constexpr Final end_to_end_final{1.15, 2};

constexpr double winning_margin = 0.01;

// A kernel family is pruned only when it is both far slower than the best and costly to measure.
constexpr double far_behind = 10;
constexpr double costly_ms = 2;
constexpr int tries_before_giving_up = 2;

class Judge {
 public:
  Judge(Session& session, const SearchSpace& search_space, const Rules& rules)
      : session_(session), search_space_(search_space), rules_(rules) {}

  std::optional<double> screen(std::size_t candidate) {
    const Report report = run(Trial::Task::screen, {candidate});
    Evaluation evaluation{candidate, {}, report.error, report.fault, report.detail};
    if (report.passed()) sound_[candidate] = median(evaluation.samples = report.samples.at(0));
    rules_.on_screened(ranking_.evaluations.emplace_back(std::move(evaluation)));
    return report.passed() ? std::optional(cost_of(candidate)) : std::nullopt;
  }

  void screen_all() {
    Search search(search_space_.space, search_space_.starts, rules_.seed,
                  rules_.follow_search ? Search::Pace::ahead : Search::Pace::in_step);
    for (std::size_t offered = 0; ranking_.evaluations.size() < rules_.evaluations; ++offered) {
      const auto candidate = search.next();
      if (!candidate) break;
      if (offered >= search_space_.starts.size() && !sound_.empty() && Clock::now() > rules_.hurry) {
        ranking_.cut_short = true;
        break;
      }
      if (rules_.follow_search) compile_ahead(search);
      const bool skipped = *candidate != 0 && !sound_.empty() && is_futile(*candidate);
      search.report(*candidate, skipped ? std::nullopt : screen(*candidate));
    }
    for (const auto& [candidate, ms] : sound_) {
      const std::string family = search_space_.family(candidate);
      if (is_hopeless(family, 1)) ranking_.hopeless_families.insert(family);
    }
  }

  void rank_finalists() {
    while (!sound_.empty() && !ranking_.winner) {
      const std::vector<std::size_t> finalists = pick_finalists();
      const Report race = run(session_.race_task(rules_.sustained), finalists);
      if (race.passed()) pick_winner(finalists, race);
    }
  }

  Ranking conclude(bool interrupted) {
    ranking_.cut_short = ranking_.cut_short || interrupted;
    SearchRecord record{search_space_.label, search_space_.space.size(), ranking_};
    for (const Evaluation& each : ranking_.evaluations)
      record.identities.push_back(
          {search_space_.describe(each.candidate), search_space_.knobs(each.candidate)});
    if (!record.identities.empty()) session_.keep_evidence(std::move(record));
    return ranking_;
  }

 private:
  void compile_ahead(const Search& search) {
    std::vector<Lookahead> lookaheads;
    for (const std::size_t candidate :
         search.upcoming(rules_.evaluations - ranking_.evaluations.size() - 1)) {
      lookaheads.push_back({search_space_.subject, search_space_.trial_config(candidate)});
    }
    session_.compile_ahead(std::move(lookaheads));
  }

  /// The candidate's cost, from its screening time.
  [[nodiscard]] double cost_of(std::size_t candidate) const {
    return rules_.cost ? rules_.cost(candidate, sound_.at(candidate)) : sound_.at(candidate);
  }

  [[nodiscard]] double best_ms() const {
    double best = 0;
    for (const auto& [candidate, ms] : sound_) best = best == 0 ? ms : std::min(best, ms);
    return best;
  }

  [[nodiscard]] bool is_hopeless(const std::string& family, int tries_needed) const {
    const double bar = std::max(costly_ms, far_behind * best_ms());
    int tries = 0;
    for (const auto& [candidate, ms] : sound_) {
      if (search_space_.family(candidate) != family) continue;
      if (ms < bar) return false;
      ++tries;
    }
    return tries >= tries_needed;
  }

  [[nodiscard]] bool is_futile(std::size_t candidate) const {
    return search_space_.is_barred(candidate) ||
           is_hopeless(search_space_.family(candidate), tries_before_giving_up);
  }

  Report run(Trial::Task task, const std::vector<std::size_t>& candidates) {
    Trial trial{task, search_space_.subject, {}, best_ms(), rules_.samples};
    for (const std::size_t candidate : candidates)
      trial.trial_configs.push_back(search_space_.trial_config(candidate));
    Report report = session_.run(trial, search_space_.journal_key);
    if (report.passed() && task == Trial::Task::screen && rules_.objection) {
      if (std::string objection = rules_.objection(candidates[0]); !objection.empty())
        report = {Fault::wrong, 0, std::move(objection)};
    }
    if (!report.passed()) reject(candidates.at(report.culprit), report);
    return report;
  }

  /// A candidate with a fault is excluded from the rest of the search.
  void reject(std::size_t culprit, const Report& report) {
    sound_.erase(culprit);
    const auto screened = std::ranges::find(ranking_.evaluations, culprit, &Evaluation::candidate);
    if (screened != ranking_.evaluations.end()) {
      screened->fault = report.fault;
      screened->detail = report.detail;
    }
    session_.tell(fmt::format("{}: rejected {} as {}: {:.400}", search_space_.label,
                              search_space_.describe(culprit), name_of(report.fault), report.detail));
  }

  [[nodiscard]] std::vector<std::size_t> pick_finalists() const {
    const Final& kind = search_space_.subject.end_to_end            ? end_to_end_final
                        : session_.objective() == Objective::energy ? energy_final
                                                                    : usual_final;
    const double bar = kind.slowest * best_ms();
    std::multimap<double, std::size_t> ranking;
    for (const auto& [candidate, ms] : sound_) {
      if (candidate != 0 && (rules_.cost || ms <= bar)) ranking.emplace(cost_of(candidate), candidate);
    }
    std::vector<std::size_t> finalists;
    for (const auto& [cost, candidate] : ranking) {
      if (finalists.size() < kind.challengers) finalists.push_back(candidate);
    }
    if (sound_.contains(0)) finalists.insert(finalists.begin(), 0);
    return finalists;
  }

  [[nodiscard]] std::size_t cheapest_of(const std::vector<std::size_t>& finalists, const Report& race) const {
    std::vector<double> costs(finalists.size());
    for (std::size_t each = 0; each < finalists.size(); ++each)
      costs[each] = rules_.cost(finalists[each], median(race.samples[each]));
    return std::ranges::min_element(costs) - costs.begin();
  }

  /// Picks the winner of the final. Picks none if the best finalist fails the determinism check.
  void pick_winner(const std::vector<std::size_t>& finalists, const Report& race) {
    const std::vector<Samples>& costs = race.costs();
    const std::size_t best = rules_.cost ? cheapest_of(finalists, race) : fastest_of(costs);
    const bool has_default = finalists[0] == 0;
    const bool is_clear = rules_.cost || compare_rounds(costs[best], costs[0]).is_faster(winning_margin);
    const std::size_t place = !has_default || is_clear ? best : 0;
    if (rules_.must_repeat && !run(Trial::Task::repeat, {finalists[place]}).passed()) return;

    // Some finalists were dropped early, so each time comes from its ratio to the winner's in shared rounds.
    std::vector<FinalistResult>& placings = ranking_.finalists;
    for (std::size_t each = 0; each < finalists.size(); ++each) {
      const double ms =
          median(race.samples[place]) / compare_rounds(race.samples[place], race.samples[each]).ratio;
      placings.push_back(
          {finalists[each], ms, race.load_of(each), compare_rounds(costs[each], costs[best]).ratio});
    }
    Winner winner{finalists[place], placings[place].ms, std::nullopt, "default_rejected",
                  placings[place].load};
    if (has_default) {
      winner.default_ms = placings[0].ms;
      winner.default_load = placings[0].load;
      winner.decision = place != 0 ? "faster" : best == 0 ? "default_fastest" : "within_noise";
    }
    std::ranges::stable_sort(placings, {}, [&](const FinalistResult& each) {
      return rules_.cost ? rules_.cost(each.candidate, each.ms) : each.cost;
    });
    ranking_.runner_up = runner_up_to(winner.candidate);
    ranking_.winner = winner;
  }

  [[nodiscard]] std::optional<FinalistResult> runner_up_to(std::size_t winner) const {
    for (const FinalistResult& finalist : ranking_.finalists) {
      if (finalist.candidate != winner) return finalist;
    }
    std::optional<FinalistResult> best;
    for (const auto& [candidate, ms] : sound_) {
      if (candidate != winner && (!best || ms < best->ms)) best = {candidate, ms, {}, ms / best_ms()};
    }
    return best;
  }

  Session& session_;
  const SearchSpace& search_space_;
  const Rules& rules_;
  std::map<std::size_t, double> sound_;  ///< Screening times of the candidates with no fault so far.
  Ranking ranking_;
};

}  // namespace

Ranking judge(Session& session, const SearchSpace& search_space, const Rules& rules) {
  Judge tuning_task(session, search_space, rules);
  try {
    tuning_task.screen_all();
    tuning_task.rank_finalists();
  } catch (const OutOfTime&) {
    tuning_task.conclude(true);
    throw;
  }
  return tuning_task.conclude(false);
}

std::optional<double> screen_default(Session& session, const SearchSpace& search_space) {
  return Judge(session, search_space, {}).screen(0);
}

}  // namespace deltatune
