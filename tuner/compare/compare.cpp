#include "tuner/compare/compare.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "runtime/support/destination.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "tuner/compare/baselines.hpp"
#include "tuner/compare/reports.hpp"

namespace deltatune {
namespace {

constexpr double default_margin = 0.05;

double parse_margin(const std::string& percent) {
  const char* end = percent.data() + percent.size() - (percent.ends_with('%') ? 1 : 0);
  double value = 0;
  const auto [stop, error] = std::from_chars(percent.data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value) || value < 0) {
    throw bad_input("--fail-slower {}: give a percentage of 0 or more, such as 5 or 2.5", percent);
  }
  return value / 100;
}

/// An existing JSON file may be a baseline, or the first result of `compare --html *.json`.
void check_reports(const CompareRequest& request) {
  for (const std::string& report : {request.markdown, request.html}) {
    std::error_code missing;
    if (has_extension(report, ".json") && std::filesystem::exists(report, missing)) {
      throw bad_input("the report would overwrite {}; give it a name of its own", report);
    }
  }
  check_outputs({request.markdown, request.html}, {request.files.begin(), request.files.end()});
}

/// Against an emulated baseline a real card's regression would pass.
void refuse_mixed_gate(const Comparison& comparison) {
  for (const ComparedFile& file : comparison.files) {
    if (!file.baseline || file.results.agrees_with(file.baseline->results, "emulated")) continue;
    throw bad_input("{} cannot be held to {}; measure both with the same --arch, or leave out --fail-slower",
                    file.title, file.baseline->title);
  }
}

/// A gate that judged nothing must not pass. A new card among others need not stop it.
void refuse_empty_gate(const Comparison& comparison) {
  for (std::size_t index = 0; index < comparison.files.size(); ++index) {
    const ComparedFile& file = comparison.files[index];
    if (!file.baseline || comparison.has_verdict(index)) continue;
    throw bad_input(
        "{} and {} have no timed benchmark in common; measure both with the same --tokens and filter",
        file.baseline->results.file, file.results.file);
  }
  if (std::ranges::none_of(comparison.files,
                           [](const ComparedFile& file) { return file.baseline.has_value(); })) {
    throw bad_input(
        "no file has a baseline; put a result of the same card, model and settings in the --baseline folder");
  }
}

}  // namespace

bool compare(const CompareRequest& request, std::ostream& out) {
  const double margin = request.fail_slower ? parse_margin(*request.fail_slower) : default_margin;
  if (request.fail_slower && !request.baseline && request.files.size() < 2) {
    throw bad_input("--fail-slower needs a baseline; give its file first, or give --baseline FOLDER");
  }
  check_reports(request);

  std::vector<Results> results;
  results.reserve(request.files.size());
  for (const std::string& file : request.files) results.push_back(read_results(file));
  const auto baselines = request.baseline ? std::optional(read_baselines(*request.baseline)) : std::nullopt;
  const Comparison comparison = line_up(std::move(results), baselines, margin);

  out << (request.json ? json_report(comparison) : terminal_report(comparison)) << std::flush;
  if (!request.markdown.empty()) write_atomically(request.markdown, markdown_report(comparison));
  if (!request.html.empty()) write_atomically(request.html, html_report(comparison));
  if (!request.fail_slower) return true;
  refuse_mixed_gate(comparison);
  if (comparison.has_regression()) return false;
  refuse_empty_gate(comparison);
  return true;
}

}  // namespace deltatune
