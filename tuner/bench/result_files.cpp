#include "tuner/bench/result_files.hpp"

#include <optional>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

std::unique_ptr<benchmark::BenchmarkReporter> reporter_for(const std::string& format) {
  if (format == "json") return std::make_unique<benchmark::JSONReporter>();
  if (format == "console")
    return std::make_unique<benchmark::ConsoleReporter>(benchmark::ConsoleReporter::OO_Tabular);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  struct CsvReporter : benchmark::CSVReporter {};
#pragma GCC diagnostic pop
  if (format == "csv") return std::make_unique<CsvReporter>();
  throw bad_input("--benchmark_out_format {}: give json, console or csv", format);
}

/// Paths reach the context and the error messages, and may hold bytes that JSON cannot.
std::string as_utf8(const std::string& text) {
  std::istringstream lines(text);
  std::string clean;
  for (std::string line; std::getline(lines, line);) clean += printable(line) + '\n';
  return clean;
}

}  // namespace

void ResultFiles::add(const std::string& name, const std::string& format) {
  std::unique_ptr<BenchmarkReporter> reporter = reporter_for(format);
  if (name.empty()) return;
  File& file = files_.emplace_back(File{name, std::move(reporter)});
  file.reporter->SetOutputStream(&file.text);
  file.reporter->SetErrorStream(&file.text);
}

void ResultFiles::write() const {
  std::optional<Error> failure;
  for (const File& file : files_) {
    try {
      if (!file.text.view().empty()) write_atomically(file.name, as_utf8(file.text.str()));
    } catch (const Error& error) {
      failure = error;
    }
  }
  if (failure) throw Error(*failure);
}

bool ResultFiles::ReportContext(const Context& context) {
  for (const File& file : files_) file.reporter->ReportContext(context);
  return true;
}

void ResultFiles::ReportRuns(const std::vector<Run>& runs) {
  for (const File& file : files_) file.reporter->ReportRuns(runs);
}

void ResultFiles::Finalize() {
  for (const File& file : files_) file.reporter->Finalize();
}

}  // namespace deltatune
