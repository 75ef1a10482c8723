#pragma once

#include <string>

#include "tuner/report/comparison.hpp"

namespace deltatune {

/// The classes that give a file its colour, and its title after a dot of that colour.
std::string colour_of(const Comparison& comparison, std::size_t file);
std::string coloured_title(const Comparison& comparison, std::size_t file);

// The charts of the page. Each is empty if no file has the benchmarks for it.

std::string throughput_charts(const Comparison& comparison);
std::string operation_charts(const Comparison& comparison);
std::string tuning_charts(const Comparison& comparison);
std::string choices_table(const Comparison& comparison);

/// Each row over commits, for each card. Empty without a history.
std::string history_charts(const Comparison& comparison);

}  // namespace deltatune
