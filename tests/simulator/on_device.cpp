#include "tests/simulator/on_device.hpp"

#include <optional>

namespace deltatune {
namespace {

std::optional<int> wanted_generation() {
  const std::vector<std::string> arguments = testing::internal::GetArgvs();
  for (std::size_t i = 0; i + 1 < arguments.size(); ++i) {
    if (arguments[i] == "--arch") return parse_generation(arguments[i + 1]);
  }
  return std::nullopt;
}

}  // namespace

std::string OnDevice::name(const testing::TestParamInfo<Bench>& info) {
  return info.param.title + (info.param.sm == 0 ? "" : "_sm" + std::to_string(info.param.sm));
}

void OnDevice::SetUp() {
  const Bench& bench = GetParam();
  if (!bench.on_gpu) {
    device_ = open_simulator(bench.sm);
    return;
  }
  const std::vector<DeviceInfo> cards = list_devices();
  if (cards.empty()) GTEST_SKIP() << "no GPU";
  device_ = open_cuda_device({.arch = wanted_generation()});
}

std::vector<Bench> on_the_gpu(std::vector<Bench> benches) {
  for (Bench& bench : benches) {
    bench.on_gpu = true;
    bench.sm = 0;
  }
  return benches;
}

}  // namespace deltatune
