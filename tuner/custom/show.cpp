#include "tuner/custom/show.hpp"

#include <ostream>

#include "runtime/custom/winners.hpp"
#include "runtime/support/files.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune::custom {

bool holds_kernels(const std::filesystem::path& file) try {
  return std::filesystem::is_regular_file(file) && read_json(file, max_winners_bytes).contains("kernels");
} catch (const std::runtime_error&) {
  return false;
}

void show_winners(const std::filesystem::path& file, std::ostream& results) {
  results << printable(file.string()) << '\n';
  for (const Record& record : read_winners(file)) {
    std::string rejected;
    for (const auto& [reason, count] : record.rejected) rejected += fmt::format(", {} {}", count, reason);
    const std::string label = label_of({.name = record.source.kernel, .size = record.size});
    results << '\n'
            << printable(fmt::format("{} on {}{}, source {}: {} of {} tried{}", label, record.card,
                                     record.objective == Objective::energy ? ", for energy" : "",
                                     record.source.hash, record.measured, record.candidates, rejected))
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

void show_user_winners(std::ostream& results, const Warn& warn) {
  if (data_folder().empty()) return;
  for (const std::filesystem::path& file : files_in(user_winners_path("").parent_path())) {
    try {
      if (has_extension(file, ".json")) show_winners(file, results << '\n');
    } catch (const Error& error) {
      warn(error.what());
    }
  }
}

}  // namespace deltatune::custom
