#include "tests/emulator/on_device.hpp"

#include <cstdlib>

namespace deltatune {

std::string OnDevice::name(const testing::TestParamInfo<Bench>& info) {
  return info.param.title + (info.param.sm == 0 ? "" : "_sm" + std::to_string(info.param.sm));
}

void OnDevice::SetUp() {
  const Bench& bench = GetParam();
  if (!bench.on_gpu) {
    device_ = open_emulator(bench.sm);
    return;
  }
  const std::vector<DeviceInfo> cards = list_devices();
  if (cards.empty()) GTEST_SKIP() << "no GPU";
  DeviceOptions options;
  if (const char* arch = std::getenv("DELTATUNE_TEST_ARCH")) options.arch = parse_generation(arch);
  device_ = open_cuda_device(options);
}

std::vector<Bench> on_the_gpu(std::vector<Bench> benches) {
  for (Bench& bench : benches) {
    bench.on_gpu = true;
    bench.sm = 0;
  }
  return benches;
}

}  // namespace deltatune
