#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace deltatune {

struct CompareRequest {
  std::vector<std::string> files;       ///< Without `baseline` or `history`, the first is that of the others.
  std::optional<std::string> baseline;  ///< A folder of results.
  std::optional<std::string> history;   ///< A folder for the gate's history.
  bool record = false;                  ///< Add the files to that history.
  bool accept = false;                  ///< As `record`, and make them the new baseline.
  std::string commit;                   ///< Of the files that name none.
  std::string markdown, html, verdicts;    ///< Where to write these reports, if anywhere.
  std::optional<std::string> fail_slower;  ///< A percentage, as it was typed.
  bool json = false;

  [[nodiscard]] bool changes_history() const { return history && (record || accept); }
};

/// Prints the tables and writes the reports. False if asked to fail for a regression, and there is one.
/// If asked for that and there is nothing to judge, it throws once the reports are written.
bool compare(const CompareRequest& request, std::ostream& out);

}  // namespace deltatune
