#include "tuner/custom/show.hpp"

#include <ostream>

#include "runtime/custom/geometry.hpp"
#include "runtime/custom/winners.hpp"
#include "runtime/jit/architecture.hpp"
#include "tuner/model/check_report.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune::custom {
namespace {

std::string title_of(const Record& record) {
  const std::string objective = record.objective == Objective::energy ? "energy" : record.metric;
  return fmt::format("{} on {}{}{}", label_of(record.source.kernel, record.size), record.card,
                     objective.empty() ? "" : ", for ", objective);
}

/// Why the record is stale, or empty.
std::string staleness_of(const Record& record, const KernelProfile& profile) {
  if (record.lost_headers) return "its headers have moved or changed";
  return profile.is_refuted(record, record.winner.instance.config) ? "a later tune found its winner wrong"
                                                                   : "";
}

/// Why the record is invalid, or empty.
std::string flaw_of(const Record& record) try {
  for (const std::optional<Timed>& timed : {std::optional(record.winner), record.by_default}) {
    if (!timed) continue;
    const Instance& instance = timed->instance;
    Launch launch = instance.launch;
    launch.grid = Geometry(launch, record.size_names, instance.config).at(record.size).grid;
    if (generation_of(record.sm) == 0) return fmt::format("sm_{} is too old", record.sm);
    if (auto obstacle = obstacle_to(launch, {}, record.sm)) return *std::move(obstacle);
  }
  return "";
} catch (const Error& error) {
  return error.what();
}

}  // namespace

void show_winners(const std::filesystem::path& file, std::ostream& results) {
  results << printable(file.string()) << '\n';
  const KernelProfile profile = read_winners(file);
  for (const Record& record : profile.records) {
    std::string rejected;
    for (const auto& [reason, count] : record.rejected) rejected += fmt::format(", {} {}", count, reason);
    const std::string staleness = staleness_of(record, profile);
    results << '\n'
            << printable(fmt::format("{}, source {}: {} of {} tried{}{}", title_of(record),
                                     record.source.hash, record.measured, record.candidates, rejected,
                                     staleness.empty() ? "" : "; stale, as " + staleness))
            << "\n\n";
    Table table{{{"place"}, {"ms", Align::right}, {"watts", Align::right}, {"knobs"}}};
    const auto add = [&](const char* place, const std::optional<Timed>& timed) {
      if (!timed) return;
      table.rows.push_back({place, fmt::format("{:.4f}", timed->ms),
                            timed->watts > 0 ? fmt::format("{:.0f}", timed->watts) : "-",
                            timed->instance.config.describe()});
    };
    add("winner", record.winner);
    add("runner-up", record.runner_up);
    add("default", record.by_default);
    results << render_table(table);
  }
}

void check_winners(const std::filesystem::path& file, std::ostream& results) {
  const KernelProfile profile = read_winners(file);
  std::vector<std::string> stale, invalid;
  for (const Record& record : profile.records) {
    if (const std::string flaw = flaw_of(record); !flaw.empty()) {
      invalid.push_back(title_of(record) + ": " + flaw);
    } else if (const std::string reason = staleness_of(record, profile); !reason.empty()) {
      stale.push_back(title_of(record) + ": " + reason);
    }
  }
  report_check(file,
               {static_cast<int>(profile.records.size() - stale.size() - invalid.size()), stale, invalid},
               results);
}

}  // namespace deltatune::custom
