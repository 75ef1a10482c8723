#include "tuner/tune/tables.hpp"

#include <algorithm>

#include "runtime/ops/settings.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

std::string milliseconds(std::optional<double> ms) {
  return ms ? fmt::format("{:.{}f}", *ms, *ms < 10 ? 4 : 2) : "-";
}

std::string speedup(std::optional<double> default_ms, std::optional<double> ms) {
  return default_ms && ms && *ms > 0 ? fmt::format("{:.2f}x", *default_ms / *ms) : "-";
}

std::string in_words(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string reason_for(const Entry& entry) {
  const std::map<std::string, std::string> reasons{
      {"", "written by hand"},
      {"faster", entry.confirmed ? "faster" : "faster alone, unconfirmed"},
      {"default_fastest", "default is fastest"},
      {"within_noise", "default is within noise"},
      {"lost_in_model", "winner lost in the model"},
      {"winner_was_racy", "winner raced elsewhere"},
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

std::string render_entries(const std::map<Key, Entry>& entries) {
  Table table{{{"operation"},
               {"default ms", Align::right},
               {"tuned ms", Align::right},
               {"speedup", Align::right},
               {"tried", Align::right},
               {"why"},
               {"choice"}}};
  std::int64_t measured = 0;
  std::map<std::string, std::int64_t> rejected;
  for (const auto& [key, entry] : entries) {
    const std::string faults = entry.rejected.empty() ? "" : "; " + list_of(entry.rejected);
    table.rows.push_back({label_of(key), milliseconds(entry.default_ms), milliseconds(entry.ms),
                          speedup(entry.default_ms, entry.ms),
                          fmt::format("{}/{}", entry.measured, entry.candidates), reason_for(entry) + faults,
                          describe(entry.choice)});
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

std::string render_passes(const std::map<PassSize, PassTime>& passes) {
  Table table{{{"whole model: tokens", Align::right},
               {"context", Align::right},
               {"default ms", Align::right},
               {"tuned ms", Align::right},
               {"speedup", Align::right},
               {"weights"}}};
  for (const auto& [size, time] : passes) {
    table.rows.push_back({std::to_string(size.tokens), std::to_string(size.context),
                          milliseconds(time.default_ms), milliseconds(time.ms),
                          speedup(time.default_ms, time.ms),
                          size.weights.empty() ? "16 bits" : size.weights});
  }
  return render_table(table);
}

}  // namespace

std::string label_of(const PassSize& size) {
  return size.context > 0 ? fmt::format("{}+{}", size.tokens, size.context) : std::to_string(size.tokens);
}

std::string summary_of(const Key& key, const std::optional<Entry>& entry) {
  if (!entry) return label_of(key) + ": every candidate was rejected";
  return fmt::format("{}: {} -> {} ms, {} of {} tried, {}", label_of(key), milliseconds(entry->default_ms),
                     milliseconds(entry->ms), entry->measured, entry->candidates, describe(entry->choice));
}

std::string render_tables(const ModelProfile& model) {
  return render_entries(model.entries) + (model.passes.empty() ? "" : "\n" + render_passes(model.passes));
}

}  // namespace deltatune
