#pragma once

#include <string>
#include <vector>

namespace deltatune {

struct PlanRequest {
  std::string model;
  int max_memory_mib = 0;
  int generation = 86;
  std::vector<std::string> settings;
  std::string draft = "auto", draft_model;
  bool json = false;
};

/// The `plan` command: what the model takes of so much GPU memory, and the longest context that then fits.
std::string report_plan(const PlanRequest& request);

}  // namespace deltatune
