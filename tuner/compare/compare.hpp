#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace deltatune {

struct CompareRequest {
  std::vector<std::string> files;          ///< The baseline first.
  std::string markdown, html;              ///< Where to write these reports, if anywhere.
  std::optional<std::string> fail_slower;  ///< A percentage, as it was typed.
};

/// Prints the tables and writes the reports. False if asked to fail for a regression, and there is one.
bool compare(const CompareRequest& request, std::ostream& out);

}  // namespace deltatune
