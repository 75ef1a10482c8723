#include <fmt/format.h>

#include <map>

#include "runtime/support/json.hpp"
#include "tuner/judge/evidence.hpp"
#include "tuner/page/frame.hpp"
#include "tuner/page/line_chart.hpp"
#include "tuner/page/phrases.hpp"

namespace deltatune {
namespace {

constexpr std::size_t most_open_searches = 3;

/// An evaluation with no fault.
struct Timed {
  int number;  ///< In the order of the search, from 1.
  double seconds;
  const Identity* identity;
};

std::vector<Timed> timed_in(const SearchRecord& search) {
  std::vector<Timed> timed;
  for (int index = 0; index < std::ssize(search.identities); ++index) {
    const Evaluation& evaluation = search.ranking.evaluations[index];
    if (evaluation.fault == Fault::none)
      timed.push_back({index + 1, median(evaluation.samples) / 1000, &search.identities[index]});
  }
  return timed;
}

std::string progress_figure(const std::vector<Timed>& timed) {
  ChartLine line{"", "f0"};
  const Timed* best = &timed.front();
  for (const Timed& each : timed) {
    if (each.seconds < best->seconds) best = &each;
    line.points[each.number] = 1e6 * best->seconds;
    line.names[each.number] = best->identity->name;
  }
  return figure("Best so far <small>µs against evaluations</small>",
                line_chart({line}, "µs", Along::candidates));
}

/// Plots speed, not time, or one very slow candidate would flatten the rest.
std::string spread_figure(std::vector<Timed> timed) {
  std::ranges::sort(timed, {}, &Timed::seconds);
  ChartLine line{"", "f1"};
  for (int rank = 0; rank < std::ssize(timed); ++rank) {
    line.points[rank + 1] = 100 * (timed.front().seconds / timed[rank].seconds);
    line.names[rank + 1] = timed[rank].identity->name;
  }
  return figure("All candidates <small>% of the best one's speed, against rank</small>",
                line_chart({line}, "%", Along::candidates));
}

std::string knob_figure(const std::string& knob, const std::map<Json, Samples>& by_value, double best) {
  constexpr double widest_bar = 3;  // Times the best.
  std::string rows;
  for (const auto& [value, seconds] : by_value) {
    const double least = std::ranges::min(seconds);
    rows +=
        bar_row(escape_html(value.is_string() ? value.get<std::string>() : value.dump()),
                paired_bars(median(seconds), least, widest_bar * best), fmt::format("{:.2f}×", least / best));
  }
  return figure(fmt::format("{} <small>the median in grey, the best in colour; bars end at {}×</small>",
                            escape_html(knob), widest_bar),
                fmt::format(R"(<div class="f2">{}</div>)", rows));
}

std::string knob_figures(const std::vector<Timed>& timed) {
  std::map<std::string, std::map<Json, Samples>> by_knob;
  for (const Timed& each : timed) {
    const Json knobs = Json::parse(each.identity->knobs);
    for (const auto& knob : knobs.items()) by_knob[knob.key()][knob.value()].push_back(each.seconds);
  }
  const double best = std::ranges::min(timed, {}, &Timed::seconds).seconds;
  std::string figures;
  for (const auto& [knob, by_value] : by_knob) {
    if (by_value.size() > 1) figures += knob_figure(knob, by_value, best);
  }
  return figures;
}

std::string outcome_text(const SearchRecord& search, Objective objective) {
  const Ranking& ranking = search.ranking;
  if (!ranking.winner) return ranking.cut_short ? "cut short" : "every candidate was rejected";
  const auto cost_text = [&](double ms, const Load& load) {
    const std::string time = duration_text(ms / 1000);
    return objective == Objective::time ? time : fmt::format("{} and {:.3g} mJ", time, ms * load.watts);
  };
  const Winner& winner = *ranking.winner;
  const bool displaced = winner.candidate != 0 && winner.default_ms;
  return fmt::format(
      "{}, {}{}", search.identities.at(&ranking.of(winner.candidate) - ranking.evaluations.data()).name,
      cost_text(winner.ms, winner.load),
      displaced ? " against the default's " + cost_text(*winner.default_ms, winner.default_load) : "");
}

std::string notes_of(const SearchRecord& search) {
  std::string items;
  const auto add = [&](const std::string& note) { items += fmt::format("<li>{}</li>", escape_html(note)); };
  for (const std::string& note : search.sequel) add(note);
  for (std::size_t index = 0; index < search.identities.size(); ++index) {
    const Evaluation& evaluation = search.ranking.evaluations[index];
    if (evaluation.fault == Fault::none) continue;
    add(fmt::format("Rejected {} as {}: {:.200}", search.identities[index].name, name_of(evaluation.fault),
                    evaluation.detail));
  }
  return items.empty() ? "" : fmt::format("<ul>{}</ul>", items);
}

std::string search_section(const SearchRecord& search, Objective objective, bool open) {
  const std::vector<Timed> timed = timed_in(search);
  const std::string figures =
      timed.empty() ? "" : progress_figure(timed) + spread_figure(timed) + knob_figures(timed);
  return fmt::format(
      "<details{}><summary><b>{}</b> {} <small>{} of {} tried</small></summary>\n{}{}</details>\n",
      open ? " open" : "", escape_html(search.label), escape_html(outcome_text(search, objective)),
      search.identities.size(), search.candidates, with_legend("", figures), notes_of(search));
}

}  // namespace

std::string search_page(const Evidence& evidence) {
  std::string sections;
  for (const SearchRecord& search : evidence.searches)
    sections += search_section(search, evidence.objective, evidence.searches.size() <= most_open_searches);
  const std::string explanation = fmt::format(
      "Tuned for {}. Each line has the winner of a search's final, and opens on the times of its screenings.",
      name_of(evidence.objective));
  return whole_page("searches", page_section(escape_html(label_of(evidence.card)), explanation, sections));
}

}  // namespace deltatune
