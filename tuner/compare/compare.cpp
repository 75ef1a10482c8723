#include "tuner/compare/compare.hpp"

#include <charconv>
#include <cmath>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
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

/// `compare --html *.json` would otherwise destroy the first result.
void refuse_to_overwrite_results(const std::string& report, const std::vector<std::string>& files) {
  std::error_code missing;
  bool is_result = report.ends_with(".json") && std::filesystem::exists(report, missing);
  for (const std::string& file : files) is_result |= std::filesystem::equivalent(report, file, missing);
  if (is_result) throw bad_input("the report would overwrite {}; give it a name of its own", report);
}

}  // namespace

bool compare(const CompareRequest& request, std::ostream& out) {
  const double margin = request.fail_slower ? parse_margin(*request.fail_slower) : default_margin;
  if (request.fail_slower && request.files.size() < 2) {
    throw bad_input("--fail-slower needs a second file to compare with the baseline");
  }
  refuse_to_overwrite_results(request.markdown, request.files);
  refuse_to_overwrite_results(request.html, request.files);

  std::vector<Results> results;
  results.reserve(request.files.size());
  for (const std::string& file : request.files) results.push_back(read_results(file));
  const Comparison comparison = line_up(std::move(results), margin);

  out << terminal_report(comparison);
  if (!request.markdown.empty()) write_atomically(request.markdown, markdown_report(comparison));
  if (!request.html.empty()) write_atomically(request.html, html_report(comparison));
  return !request.fail_slower || !comparison.has_regression();
}

}  // namespace deltatune
