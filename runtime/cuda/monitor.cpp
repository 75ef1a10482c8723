// Clock, power and throttling sensors through NVML.
#include "runtime/cuda/monitor.hpp"

#include <array>
#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

#include "runtime/jit/shared_library.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::cuda {
namespace {

using std::chrono_literals::operator""ms;

// Toolkits may lack nvml.h, so these follow it by hand. Each function returns 0 for success.
struct Nvml {
  using Card = struct OpaqueCard*;
  using Process = std::array<std::uint64_t, 3>;
  static constexpr int multiprocessor_clock = 1;

  SharedLibrary library;
  int (*start)() = library.function<decltype(start)>("nvmlInit_v2");
  int (*stop)() = library.function<decltype(stop)>("nvmlShutdown");
  int (*card_at)(const char*,
                 Card*) = library.function<decltype(card_at)>("nvmlDeviceGetHandleByPciBusId_v2");
  int (*processes)(Card, unsigned*, Process*) =
      library.function<decltype(processes)>("nvmlDeviceGetComputeRunningProcesses_v3");
  int (*throttling)(Card, unsigned long long*) =
      library.function<decltype(throttling)>("nvmlDeviceGetCurrentClocksThrottleReasons");
  int (*megahertz)(Card, int, unsigned*) = library.function<decltype(megahertz)>("nvmlDeviceGetClockInfo");
  int (*milliwatts)(Card, unsigned*) = library.function<decltype(milliwatts)>("nvmlDeviceGetPowerUsage");
  int (*millijoules)(Card, unsigned long long*) =
      library.function<decltype(millijoules)>("nvmlDeviceGetTotalEnergyConsumption");
};

// Not the power cap (0x4): a healthy card reaches it in any long GEMM.
constexpr std::array<std::pair<unsigned, const char*>, 3> throttle_reasons{{
    {0x20 | 0x40, "the card is throttled because it is too hot"},
    {0x80, "the card is throttled by its power supply"},
    {0x08, "the card is throttled by its hardware"},
}};

constexpr auto slowest_tick = 100ms;
constexpr auto longest_wait_for_tick = 2000ms;

class NvmlSensors final : public Sensors {
 public:
  NvmlSensors(const SharedLibrary& library, const std::string& bus) : nvml_{library} {
    if (nvml_.start() != 0) throw unavailable("NVML does not start");
    session_ = {&nvml_, [](const Nvml* started) { started->stop(); }};
    if (nvml_.card_at(bus.c_str(), &card_) != 0) throw unavailable("NVML does not know the card");
  }

  [[nodiscard]] std::string disturbance() const override {
    // In a container NVML's process ids are not ours, so they can only be counted.
    std::array<Nvml::Process, 256> processes{};
    unsigned count = processes.size();
    if (nvml_.processes(card_, &count, processes.data()) == 0 && count > 1) {
      return count == 2 ? "another process is using the card"
                        : fmt::format("{} other processes are using the card", count - 1);
    }
    unsigned long long reasons = 0;
    if (nvml_.throttling(card_, &reasons) != 0) return {};
    for (const auto& [bits, text] : throttle_reasons) {
      if ((reasons & bits) != 0) return text;
    }
    return {};
  }

  [[nodiscard]] Load load() const override {
    unsigned megahertz = 0, milliwatts = 0;
    return {nvml_.megahertz(card_, Nvml::multiprocessor_clock, &megahertz) == 0 ? megahertz : 0.0,
            nvml_.milliwatts(card_, &milliwatts) == 0 ? milliwatts / 1000.0 : 0.0};
  }

  [[nodiscard]] bool has_energy_counter() const override { return read_counter().has_value(); }

  /// The energy counter advances in ticks up to a tenth of a second apart, so the window runs from one tick
  /// to another.
  [[nodiscard]] std::optional<double> meter_watts(std::chrono::milliseconds window) const override {
    const auto first = next_tick();
    if (!first) return std::nullopt;
    std::this_thread::sleep_until(first->time + window - slowest_tick / 2);
    const auto last = next_tick();
    if (!last || last->joules <= first->joules) return std::nullopt;
    return (last->joules - first->joules) / std::chrono::duration<double>(last->time - first->time).count();
  }

 private:
  struct Count {
    double joules;
    std::chrono::steady_clock::time_point time;
  };

  [[nodiscard]] std::optional<Count> read_counter() const {
    const auto asked = std::chrono::steady_clock::now();  // The call takes longer at a tick.
    unsigned long long millijoules = 0;
    if (nvml_.millijoules(card_, &millijoules) != 0) return std::nullopt;
    return Count{static_cast<double>(millijoules) / 1000, asked};
  }

  [[nodiscard]] std::optional<Count> next_tick() const {
    const auto before = read_counter();
    for (auto now = before; now && now->time - before->time < longest_wait_for_tick; now = read_counter()) {
      if (now->joules != before->joules) return now;
      std::this_thread::sleep_for(1ms);
    }
    return std::nullopt;
  }

  Nvml nvml_;
  std::shared_ptr<const Nvml> session_;
  Nvml::Card card_ = nullptr;
};

}  // namespace

std::unique_ptr<Sensors> open_sensors(const std::string& bus) try {
  const auto library = SharedLibrary::open("libnvidia-ml.so.1");
  return library ? std::make_unique<NvmlSensors>(*library, bus) : std::make_unique<Sensors>();
} catch (const Error&) {
  return std::make_unique<Sensors>();
}

}  // namespace deltatune::cuda
