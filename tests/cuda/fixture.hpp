#pragma once

#include <gmock/gmock.h>

#include <array>
#include <vector>

#include "runtime/cuda/open.hpp"
#include "tests/harness/failure.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/harness/variable.hpp"

namespace deltatune {

struct ProbeParams {
  kernels::TensorMap map;
  int* data = nullptr;
};

inline constexpr std::array<EmbeddedFile, 1> probe_sources{{{"kernels/probes.cuh", R"(
struct ProbeParams { alignas(64) unsigned long long map[16]; int* data; };
#if DT_SM >= 70
#define BY_VALUE __grid_constant__
#else
#define BY_VALUE
#endif
#define DT_ENTRY(name, ...) \
  extern "C" __global__ void name(const BY_VALUE ProbeParams params) { probes::name<__VA_ARGS__>(params); }

namespace probes {
extern __shared__ __align__(1024) int shared[];

// Each block adds DT_SM to its own int, by way of the last word of its shared memory.
template <int shared_bytes> void add(const ProbeParams& params) {
#if DT_SM >= 90
  asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
#endif
  int& mine = params.data[(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x];
  if (threadIdx.x == 0) shared[shared_bytes / 4 - 1] = mine + DT_SM;
  __syncthreads();
  if (threadIdx.x == blockDim.x - 1) mine = shared[shared_bytes / 4 - 1];
}

// One thread loads the box of 8 rows at this place, and writes it out as it lies in shared memory.
template <int row, int column> void load_box(const ProbeParams& params) {
  const unsigned box = __cvta_generic_to_shared(shared), barrier = box + 1024;
  asm volatile(
      "{ .reg .pred arrived;"
      "  griddepcontrol.wait;"
      "  mbarrier.init.shared.b64 [%1], 1;"
      "  fence.proxy.async;"
      "  mbarrier.arrive.expect_tx.shared.b64 _, [%1], 1024;"
      "  cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {%3, %4}], [%1];"
      "  again: mbarrier.try_wait.parity.shared.b64 arrived, [%1], 0;"
      "  @!arrived bra again; }" ::"r"(box), "r"(barrier), "l"(params.map), "r"(column), "r"(row) : "memory");
  for (int i = 0; i < 256; ++i) params.data[i] = shared[i];
}
})"}}};

inline KernelSpec add_probe(int shared_bytes, int threads = 64) {
  return {"kernels/probes.cuh", "add", {shared_bytes}, threads, shared_bytes};
}

/// Opens the first card, with the probes as its kernels and a cache of its own.
class DeviceTest : public testing::Test {
 protected:
  void SetUp() override {
    if (list_devices().empty()) GTEST_SKIP() << "no GPU";
    reopen({});
  }

  void reopen(DeviceOptions options) {
    options.sources = probe_sources;
    options.warn = [this](const std::string& message) { warnings.push_back(message); };
    device.reset();
    device = open_cuda_device(options);
  }

  template <class Value>
  Buffer put(const std::vector<Value>& values) {
    Buffer buffer = device->allocate(values.size() * sizeof(Value));
    device->upload(buffer.get(), values.data(), values.size() * sizeof(Value));
    return buffer;
  }

  template <class Value>
  std::vector<Value> get(const Buffer& buffer, std::size_t count) {
    std::vector<Value> values(count);
    device->download(values.data(), buffer.get(), count * sizeof(Value));
    return values;
  }

  void launch(const KernelSpec& kernel, Grid grid, const Buffer& data, const kernels::TensorMap& map = {}) {
    const ProbeParams params{map, reinterpret_cast<int*>(data.get())};
    device->enqueue(kernel, grid, &params);
  }

  Sandbox sandbox;
  ScopedVariable cache{"XDG_CACHE_HOME", sandbox.path("cache")};
  std::vector<std::string> warnings;
  std::unique_ptr<Device> device;
};

}  // namespace deltatune
