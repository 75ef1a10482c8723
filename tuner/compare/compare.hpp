#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace deltatune {

struct CompareRequest {
  std::vector<std::string> files;          ///< Without `baseline`, the first is that of the others.
  std::optional<std::string> baseline;     ///< A folder of results.
  std::string markdown, html;              ///< Where to write these reports, if anywhere.
  std::optional<std::string> fail_slower;  ///< A percentage, as it was typed.
  bool json = false;
};

/// Prints the tables and writes the reports. False if asked to fail for a regression, and there is one.
/// If asked for that and there is nothing to judge, it throws once the reports are written.
bool compare(const CompareRequest& request, std::ostream& out);

}  // namespace deltatune
