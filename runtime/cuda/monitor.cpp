#include "runtime/cuda/monitor.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "runtime/jit/shared_library.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::cuda {
namespace {

// Toolkits may lack nvml.h, so these follow it by hand. Each function returns 0 for success.
struct Nvml {
  using Card = struct OpaqueCard*;
  using Process = std::array<std::uint64_t, 3>;

  SharedLibrary library;
  int (*start)() = library.function<decltype(start)>("nvmlInit_v2");
  int (*stop)() = library.function<decltype(stop)>("nvmlShutdown");
  int (*card_at)(const char*,
                 Card*) = library.function<decltype(card_at)>("nvmlDeviceGetHandleByPciBusId_v2");
  int (*processes)(Card, unsigned*, Process*) =
      library.function<decltype(processes)>("nvmlDeviceGetComputeRunningProcesses_v3");
  int (*throttling)(Card, unsigned long long*) =
      library.function<decltype(throttling)>("nvmlDeviceGetCurrentClocksThrottleReasons");
};

// Not the power cap (0x4): a healthy card reaches it in any long product.
constexpr std::array<std::pair<unsigned, const char*>, 3> throttle_reasons{{
    {0x20 | 0x40, "the card is throttled because it is too hot"},
    {0x80, "the card is throttled by its power supply"},
    {0x08, "the card is throttled by its hardware"},
}};

std::string ask(const Nvml& nvml, const std::string& bus) {
  Nvml::Card card = nullptr;
  if (nvml.card_at(bus.c_str(), &card) != 0) return {};

  // In a container NVML's process ids are not ours, so they can only be counted.
  std::array<Nvml::Process, 256> processes{};
  unsigned count = processes.size();
  if (nvml.processes(card, &count, processes.data()) == 0 && count > 1) {
    return count == 2 ? "another process is using the card"
                      : fmt::format("{} other processes are using the card", count - 1);
  }
  unsigned long long reasons = 0;
  if (nvml.throttling(card, &reasons) != 0) return {};
  for (const auto& [bits, text] : throttle_reasons) {
    if ((reasons & bits) != 0) return text;
  }
  return {};
}

}  // namespace

std::string disturbance_at(const std::string& bus) try {
  const auto library = SharedLibrary::open("libnvidia-ml.so.1");
  if (!library) return {};
  const Nvml nvml{*library};
  if (nvml.start() != 0) return {};
  const std::shared_ptr<const Nvml> session(&nvml, [](const Nvml* started) { started->stop(); });
  return ask(nvml, bus);
} catch (const Error&) {
  return {};
}

}  // namespace deltatune::cuda
