#include "tuner/report/compare.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "runtime/support/destination.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/folder_lock.hpp"
#include "tuner/report/baselines.hpp"
#include "tuner/report/gate.hpp"
#include "tuner/report/reports.hpp"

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

bool holds_results(const std::string& file) try {
  return std::filesystem::is_regular_file(file) && !read_results(file).benchmarks.empty();
} catch (const std::exception&) {
  return false;
}

/// An existing JSON file may be a baseline, or the first result of `compare --html *.json`.
void check_reports(const CompareRequest& request) {
  const auto overwrites = [](const std::string& report) {
    return bad_input("the report would overwrite {}; give it a name of its own", report);
  };
  for (const std::string& report : {request.markdown, request.html}) {
    std::error_code missing;
    if (has_extension(report, ".json") && std::filesystem::exists(report, missing)) throw overwrites(report);
  }
  if (holds_results(request.verdicts)) throw overwrites(request.verdicts);

  std::vector<std::filesystem::path> outputs{request.markdown, request.html, request.verdicts};
  std::vector<std::filesystem::path> inputs(request.files.begin(), request.files.end());
  if (request.history)
    (request.changes_history() ? outputs : inputs).push_back(history_file_in(*request.history));
  check_outputs(outputs, inputs);
}

void check_request(const CompareRequest& request) {
  if (request.fail_slower && !request.baseline && !request.history && request.files.size() < 2) {
    throw bad_input("--fail-slower needs a baseline; give its file first, or give --baseline or --history");
  }
  if (request.history && request.history->empty()) throw bad_input("--history needs the name of a folder");
  // Result files beside a history only seeded it, and have been stale since.
  if (std::error_code missing; request.baseline && exists(history_file_in(*request.baseline), missing) &&
                               !holds_results(history_file_in(*request.baseline))) {
    throw bad_input("{} holds a gate's history; give it as --history", *request.baseline);
  }
  check_reports(request);
}

Comparison judge_files(const CompareRequest& request, double margin) {
  std::vector<Results> results;
  results.reserve(request.files.size());
  for (const std::string& file : request.files) results.push_back(read_results(file));
  if (!request.history) {
    const auto baselines = request.baseline ? std::optional(read_baselines(*request.baseline)) : std::nullopt;
    return line_up(std::move(results), baselines, margin);
  }
  const FolderLock lock =
      request.changes_history() ? lock_folder_of(history_file_in(*request.history)) : nullptr;
  Comparison comparison = judge_commit(std::move(results), read_history(*request.history, request.files),
                                       {margin, request.accept, request.commit});
  if (request.changes_history()) write_history(*comparison.history);
  return comparison;
}

/// Against an emulated baseline, or a larger model's, a regression would pass.
void refuse_mixed_gate(const Comparison& comparison) {
  const ComparedFile& first = comparison.files.front();
  for (const ComparedFile& file : comparison.files) {
    const BenchSetup setup = file.results.setup(), held_to = first.results.setup();
    const bool models_differ = setup.has_other_model_than(held_to);
    if (!models_differ && setup.emulated == held_to.emulated) continue;
    throw bad_input("{} cannot be held to {}; measure both with the same {}, or leave out --fail-slower",
                    file.title, first.title, models_differ ? "--model" : "--arch");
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
    if (comparison.history)
      throw bad_input("no file has a history in {}; start one with --record",
                      comparison.history->file.string());
    throw bad_input(
        "no file has a baseline; put a result of the same card, model and settings in the --baseline folder");
  }
}

}  // namespace

bool compare(const CompareRequest& request, std::ostream& out) {
  const double margin = request.fail_slower ? parse_margin(*request.fail_slower) : default_margin;
  check_request(request);
  const Comparison comparison = judge_files(request, margin);

  out << (request.json ? json_report(comparison) : terminal_report(comparison)) << std::flush;
  if (!request.markdown.empty()) write_atomically(request.markdown, markdown_report(comparison));
  if (!request.html.empty()) write_atomically(request.html, html_report(comparison));
  if (!request.verdicts.empty()) write_atomically(request.verdicts, json_report(comparison));
  if (!request.fail_slower || request.accept) return true;
  if (!comparison.by_card) refuse_mixed_gate(comparison);
  if (comparison.has_regression()) return false;
  if (!request.record) refuse_empty_gate(comparison);  // A history has to begin somewhere.
  return true;
}

}  // namespace deltatune
