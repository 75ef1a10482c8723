#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/support/json.hpp"
#include "tuner/measure/statistics.hpp"

namespace deltatune::custom {

/// A file of Google Benchmark's JSON, which gathers the times of any kernels on one card.
class TimesFile {
 public:
  /// The file's contents are kept, so a file that holds anything but this card's times is bad input.
  TimesFile(std::filesystem::path file, const DeviceInfo& card);

  /// Each sample is a repetition. They replace any of that name.
  void set(const std::string& name, const Samples& samples, const std::string& label);
  /// False if it had none.
  bool remove(const std::string& name);
  void write() const;

 private:
  std::filesystem::path file_;
  Json document_;
};

}  // namespace deltatune::custom
