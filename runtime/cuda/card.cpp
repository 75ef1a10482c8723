#include "runtime/cuda/card.hpp"

#include <algorithm>
#include <array>

#include "runtime/cuda/open.hpp"
#include "runtime/jit/nvrtc.hpp"

namespace deltatune::cuda {
namespace {

int count_cards(const Driver& driver) {
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "count the GPUs");
  return count;
}

// The driver API gives only the CUDA version that it supports, but its file is libcuda.so.580.65.06.
std::string driver_release(const Driver& driver) {
  constexpr std::string_view prefix = "libcuda.so.";
  const std::string file = driver.library.path().filename();
  if (file.starts_with(prefix) && file.find('.', prefix.size()) == prefix.size() + 3)
    return file.substr(prefix.size());
  return driver.version_text();
}

}  // namespace

CUdevice card_at(const Driver& driver, int index) {
  const int count = count_cards(driver);
  if (index < 0 || index >= count) {
    throw unavailable("there is no GPU {}: this machine has {}, numbered from 0; see `deltatune devices`",
                      index, count);
  }
  CUdevice card = 0;
  driver.check(driver.cuDeviceGet(&card, index), "open the GPU");
  return card;
}

DeviceInfo describe_card(const Driver& driver, CUdevice card, int generation) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver.check(driver.cuDeviceGetAttribute(&value, which, card), "read the GPU's properties");
    return value;
  };
  std::array<char, 256> name{};
  driver.check(driver.cuDeviceGetName(name.data(), name.size() - 1, card), "read the GPU's name");

  DeviceInfo info;
  info.name = name.data();
  info.sm = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  info.l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  driver.check(driver.cuDeviceTotalMem(&info.total_memory, card), "read the size of the GPU's memory");
  info.driver = driver_release(driver);

  if (generation == 0) generation = generation_of(info.sm);
  info.emulated = generation != generation_of(info.sm);
  if (generation != 0) info.target = target_for(generation);
  const int shared_bytes = std::max(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
                                    attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  info.target.shared_bytes = std::min(info.target.shared_bytes, shared_bytes);
  info.target.has_tensor_cores = has_tensor_cores(info.name, info.target.sm);
  info.target.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return info;
}

bool is_integrated(const Driver& driver, CUdevice card) {
  int integrated = 0;
  driver.check(driver.cuDeviceGetAttribute(&integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, card),
               "read the GPU's properties");
  return integrated != 0;
}

std::string bus_of(const Driver& driver, CUdevice card) {
  std::array<char, 32> bus{};
  driver.check(driver.cuDeviceGetPCIBusId(bus.data(), bus.size() - 1, card), "read the GPU's address");
  return bus.data();
}

}  // namespace deltatune::cuda

namespace deltatune {

std::vector<DeviceInfo> list_devices(const Warn& explain) try {
  const cuda::Driver driver;
  std::vector<DeviceInfo> cards(cuda::count_cards(driver));
  for (int index = 0; index < std::ssize(cards); ++index) {
    cards[index] = cuda::describe_card(driver, cuda::card_at(driver, index));
    try {
      cards[index].compiler = Nvrtc(architecture_for(cards[index].sm), driver.major_version()).version();
    } catch (const Error& error) {
      if (explain) explain(fmt::format("GPU {}: {}", index, error.what()));
    }
  }
  return cards;
} catch (const Error& error) {
  if (explain) explain(error.what());
  return {};
}

}  // namespace deltatune
