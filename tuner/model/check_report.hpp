// What `profile check` says of one profile, whether of models or of users' kernels.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "runtime/support/errors.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {

struct CheckReport {
  int current = 0;
  std::vector<std::string> stale, invalid;
};

inline void list_faults(const CheckReport& report, std::ostream& results) {
  for (const std::string& text : report.stale) results << "  stale: " << printable(text) << '\n';
  for (const std::string& text : report.invalid) results << "  invalid: " << printable(text) << '\n';
}

/// Prints the report, then throws bad input if an entry is invalid.
inline void report_check(const std::string& origin, const CheckReport& report, std::ostream& results) {
  results << fmt::format("{}: {} entries current, {} stale, {} invalid\n", printable(origin), report.current,
                         report.stale.size(), report.invalid.size());
  list_faults(report, results);
  if (!report.invalid.empty())
    throw bad_input("{}: {}; correct or remove that entry", origin, report.invalid.front());
}

}  // namespace deltatune
