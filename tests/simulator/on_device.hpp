#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "runtime/cuda/open.hpp"
#include "tests/simulator/device.hpp"

namespace deltatune {

/// Where a test runs, and with which settings.
struct Bench {
  bool on_gpu = false;
  int sm = 0;  ///< On a GPU, 0 is the card's own generation.
  std::vector<std::string> settings;
  std::string title;

  friend std::ostream& operator<<(std::ostream& out, const Bench& bench) { return out << bench.title; }
};

/// Runs on the simulator or on the first card. There, `--arch sm_XX` on the command line picks an older
/// generation.
class OnDevice : public testing::TestWithParam<Bench> {
 public:
  /// GoogleTest allows only letters, digits and underscores.
  static std::string name(const testing::TestParamInfo<Bench>& info);

 protected:
  void SetUp() override;

  [[nodiscard]] static bool on_gpu() { return GetParam().on_gpu; }
  [[nodiscard]] const Target& target() const { return device_->info().target; }
  [[nodiscard]] Device& device() const { return *device_; }

 private:
  std::unique_ptr<Device> device_;
};

/// The same settings on the card, in its own generation.
std::vector<Bench> on_the_gpu(std::vector<Bench> benches);

}  // namespace deltatune
