#pragma once

#include <array>
#include <string>
#include <string_view>

#include "tuner/page/phrases.hpp"
#include "tuner/report/comparison.hpp"

namespace deltatune {

/// The keys of a file's context that reports show, after the card's name.
struct FactName {
  std::string_view key, title;
};
constexpr std::array<FactName, 8> shown_facts{{{"model", "Model"},
                                               {"shape", "Shape"},
                                               {"settings", "Settings"},
                                               {"profile", "Profile"},
                                               {"driver", "Driver"},
                                               {"toolkit", "Toolkit"},
                                               {"cublas", "cuBLAS"},
                                               {"commit", "Commit"}}};

/// "sm_90" from that or from "90".
std::string generation(const std::string& sm);

/// " (emulating sm_70)", or nothing. It follows every name of such a run.
std::string emulation_mark(const std::string& emulated);
std::string emulation_mark(const Results& results);

/// "+4.2%", or from twice on "3.10x". Nothing for a row without a time.
std::string ratio_text(const Change& change);

/// The time, or why there is none.
std::string cell_text(const ComparedCell& cell);

/// For a table's cell or the middle of a sentence.
std::string escape_markdown(std::string_view text);

}  // namespace deltatune
