// The record of a tune's searches, and its two outputs: a T4 log and an HTML page.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/profile/profile.hpp"
#include "tuner/judge/ranking.hpp"

namespace deltatune {

/// A candidate's name and knobs, for reports.
struct Identity {
  std::string name;
  Description knobs;  ///< An object, with numbers or text for values.
};

struct SearchRecord {
  std::string label;
  std::size_t candidates = 0;
  Ranking ranking;
  std::vector<Identity> identities;  ///< One for each evaluation.
  std::vector<std::string> sequel;   ///< What became of the winner afterwards.
};

struct Evidence {
  Card card;
  Objective objective = Objective::time;
  std::vector<SearchRecord> searches;
};

/// Every evaluation, in the T4 results format that Kernel Tuner and KTT share.
std::string t4_log(const Evidence& evidence);

/// One self-contained page that draws each search.
std::string search_page(const Evidence& evidence);

}  // namespace deltatune
