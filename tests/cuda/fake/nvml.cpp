#include <chrono>

#include "tests/cuda/fake/card.hpp"

namespace deltatune::fake {

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char*, void**) { return 0; }
int nvmlDeviceGetComputeRunningProcesses_v3(void*, unsigned* count, void*) {
  return *count = card().processes, 0;
}
int nvmlDeviceGetCurrentClocksThrottleReasons(void*, unsigned long long* reasons) { return *reasons = 0, 0; }
int nvmlDeviceGetClockInfo(void*, int, unsigned* megahertz) { return *megahertz = 1500, 0; }
int nvmlDeviceGetPowerUsage(void*, unsigned* milliwatts) { return *milliwatts = 250'500, 0; }

/// 300 W, in ticks of a tenth of a second.
int nvmlDeviceGetTotalEnergyConsumption(void*, unsigned long long* millijoules) {
  constexpr int not_supported = 3;
  *millijoules =
      30'000 * (std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(100));
  return card().has_energy_counter ? 0 : not_supported;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace deltatune::fake
