#pragma once

#include <benchmark/benchmark.h>

#include <list>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

namespace deltatune {

/// Gathers the results in memory. Google Benchmark would write its file as it goes, and check nothing.
class ResultFiles : public benchmark::BenchmarkReporter {
 public:
  /// `format` is a value of --benchmark_out_format. An empty `name` asks for no file.
  void add(const std::string& name, const std::string& format);

  /// One file that fails does not cost the others. If nothing was run, none is touched.
  void write() const;

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  struct File {
    std::string name;
    std::unique_ptr<BenchmarkReporter> reporter;
    std::ostringstream text;
  };

  std::list<File> files_;
};

}  // namespace deltatune
