#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "runtime/profile/profile.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

struct TuneArguments {
  std::optional<int> device = 0;  ///< None: every card.
  std::string model = "0.8B";
  std::vector<int> tokens;  ///< Empty: every bucket.
  std::optional<double> budget_seconds;
  std::string out;
  std::optional<int> arch;
  std::vector<std::string> settings;
  std::vector<std::string> only;
  bool again = false;
  Objective objective = Objective::time;
  std::string log, html;
};

void tune_cards(const TuneArguments& arguments, std::ostream& results, std::ostream& progress,
                const Warn& warn);

/// With no file, these two take the user's profiles and the shipped ones.
void show_profiles(const std::string& file, std::ostream& results, const Warn& warn);

/// A broken file or an invalid entry is bad input. Stale entries are only listed.
void check_profiles(const std::string& file, std::ostream& results);

}  // namespace deltatune
