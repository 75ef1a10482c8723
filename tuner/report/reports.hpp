#pragma once

#include <string>

#include "tuner/report/comparison.hpp"

namespace deltatune {

// In all of them, text from the files stays text.

std::string terminal_report(const Comparison& comparison);
std::string markdown_report(const Comparison& comparison);
std::string json_report(const Comparison& comparison);

/// One page with no script and nothing to fetch.
std::string html_report(const Comparison& comparison);

}  // namespace deltatune
