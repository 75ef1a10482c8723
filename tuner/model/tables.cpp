#include "tuner/model/tables.hpp"

#include <algorithm>
#include <set>

#include "runtime/ops/settings.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

std::string amount_text(std::optional<double> amount) {
  return amount ? fmt::format("{:.{}f}", *amount, *amount < 10 ? 4 : 2) : "-";
}

std::string speedup(std::optional<double> default_ms, std::optional<double> ms) {
  return default_ms && ms && *ms > 0 ? fmt::format("{:.2f}x", *default_ms / *ms) : "-";
}

std::string reading(double amount) { return amount > 0 ? fmt::format("{:.0f}", amount) : "-"; }

/// What the objective counts of one run: milliseconds or millijoules.
std::optional<double> cost_of(std::optional<double> ms, const Load& load, Objective objective) {
  if (objective == Objective::time) return ms;
  return ms && load.watts > 0 ? std::optional(*ms * load.watts) : std::nullopt;
}

std::vector<Column> cost_columns(Objective objective) {
  std::vector<Column> columns{
      {"default ms", Align::right}, {"tuned ms", Align::right}, {"speedup", Align::right}};
  if (objective == Objective::energy)
    columns.insert(columns.end(),
                   {{"default mJ", Align::right}, {"tuned mJ", Align::right}, {"gain", Align::right}});
  return columns;
}

/// For an entry or a pass.
template <class Timed>
std::vector<std::string> cost_cells(const Timed& timed, Objective objective) {
  std::vector<std::string> cells;
  for (const Objective each : std::set{Objective::time, objective}) {
    const auto before = cost_of(timed.default_ms, timed.default_load, each),
               after = cost_of(timed.ms, timed.load, each);
    cells.insert(cells.end(), {amount_text(before), amount_text(after), speedup(before, after)});
  }
  return cells;
}

template <class Item>
std::vector<Item> joined(std::initializer_list<std::vector<Item>> parts) {
  std::vector<Item> all;
  for (const std::vector<Item>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

std::string runner_up_text(const Entry& entry, Objective objective) {
  if (!entry.runner_up) return "";
  const auto own = cost_of(entry.ms, entry.load, objective),
             its = cost_of(entry.runner_up->ms, entry.runner_up->load, objective);
  return describe(entry.runner_up->choice) +
         (its && own > 0 ? fmt::format(" ({:+.1f}%)", 100 * (*its / *own - 1)) : "");
}

std::string in_words(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string reason_for(const Entry& entry, Objective objective) {
  const bool by_time = objective == Objective::time;
  const std::map<std::string, std::string> reasons{
      {"", "written by hand"},
      {"faster", std::string(by_time ? "faster" : "leaner") + (entry.confirmed ? "" : ", unconfirmed")},
      {"faster_in_model", "best in the model"},
      {"faster_in_layer", std::string("best in its layer") + (entry.confirmed ? "" : ", unconfirmed")},
      {"default_fastest", by_time ? "default is fastest" : "default is leanest"},
      {"within_noise", "default is within noise"},
      {"lost_in_layer", "winner lost in its layer"},
      {"lost_in_model", "winner lost in the model"},
      {"winner_was_racy", "winner raced elsewhere"},
      {"winner_was_wrong", "winner failed elsewhere"},
      {Entry::all_rejected, "nothing ran correctly"},
      {"default_rejected", "default was rejected"}};
  const auto known = reasons.find(entry.decision);
  const bool cut_short = entry.measured > 0 && entry.search_hash.empty();
  return (known == reasons.end() ? in_words(entry.decision) : known->second) +
         (cut_short ? ", cut short" : "");
}

template <class Count>
std::string list_of(const std::map<std::string, Count>& rejected) {
  std::string list;
  for (const auto& [reason, count] : rejected) {
    list += fmt::format("{}{} {}", list.empty() ? "" : ", ", count, in_words(reason));
  }
  return list;
}

std::string render_entries(const std::map<Key, Entry>& entries, Objective objective, RunnersUp runners_up) {
  Table table{joined<Column>(
      {{{"operation"}}, cost_columns(objective), {{"tried", Align::right}, {"why"}, {"choice"}}})};
  if (runners_up == RunnersUp::shown) table.columns.push_back({"runner-up"});
  std::int64_t measured = 0;
  std::map<std::string, std::int64_t> rejected;
  for (const auto& [key, entry] : entries) {
    const std::string faults = entry.rejected.empty() ? "" : "; " + list_of(entry.rejected);
    const std::string tried = fmt::format("{}/{}", entry.measured, entry.candidates);
    table.rows.push_back(
        joined<std::string>({{label_of(key)},
                             cost_cells(entry, objective),
                             {tried, reason_for(entry, objective) + faults, describe(entry.choice)}}));
    if (runners_up == RunnersUp::shown) table.rows.back().push_back(runner_up_text(entry, objective));
    measured += entry.measured;
    for (const auto& [reason, count] : entry.rejected) rejected[reason] += count;
  }
  const bool rounds = std::ranges::any_of(
      entries, [](const auto& entry) { return entry.second.choice.knobs.contains(activation_bits_knob); });
  const char* caveat =
      "\nChoices with activation_bits=8 round their inputs to 8 bits, which costs accuracy. Entries that end "
      "in :a8\nare used only where that is allowed.\n";
  return render_table(table) + (rounds ? caveat : "") +
         fmt::format("\nCandidates measured: {}. Rejected: {}.\n", measured,
                     rejected.empty() ? "none" : printable(list_of(rejected)));
}

std::string render_passes(const std::map<PassSize, PassTime>& passes, Objective objective) {
  Table table{joined<Column>(
      {{{"whole model: tokens", Align::right}, {"context", Align::right}, {"sequences", Align::right}},
       cost_columns(objective),
       {{"MHz", Align::right}, {"W", Align::right}, {"weights"}}})};
  for (const auto& [size, time] : passes) {
    table.rows.push_back(joined<std::string>(
        {{std::to_string(size.tokens), std::to_string(size.context), std::to_string(size.sequences)},
         cost_cells(time, objective),
         {reading(time.load.megahertz), reading(time.load.watts),
          size.weights.empty() ? "16 bits" : size.weights}}));
  }
  return render_table(table);
}

std::string render_rounds(const RoundCosts& rounds) {
  Table table{{{"drafts"},
               {"sequences", Align::right},
               {"round ms", Align::right},
               {"step ms", Align::right},
               {"weights"}}};
  for (const auto& [weights, costs] : rounds) {
    for (const auto& [kind, ms, step_ms] : costs) {
      table.rows.push_back({fmt::format("{}:{}", name_of(kind.drafter), kind.depth),
                            std::to_string(kind.sequences), amount_text(ms), amount_text(step_ms),
                            weights.empty() ? "16 bits" : weights});
    }
  }
  return render_table(table);
}

}  // namespace

std::string label_of(const PassSize& size) {
  return (size.sequences > 1 ? fmt::format("{} sequences of ", size.sequences) : "") +
         (size.context > 0 ? fmt::format("{}+{} tokens", size.tokens, size.context)
                           : fmt::format("{} tokens", size.tokens));
}

std::string summary_of(const Key& key, const std::optional<Entry>& entry) {
  if (!entry) return label_of(key) + ": every candidate was rejected";
  return fmt::format("{}: {} -> {} ms, {} of {} tried, {}", label_of(key), amount_text(entry->default_ms),
                     amount_text(entry->ms), entry->measured, entry->candidates, describe(entry->choice));
}

std::string render_tables(const ModelProfile& model, Objective objective, RunnersUp runners_up) {
  return render_entries(model.entries, objective, runners_up) +
         (model.passes.empty() ? "" : "\n" + render_passes(model.passes, objective)) +
         (model.rounds.empty() ? "" : "\n" + render_rounds(model.rounds));
}

}  // namespace deltatune
