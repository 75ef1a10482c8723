#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tests/cuda/fake/card.hpp"
#include "tests/cuda/fake/host_kernel.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
struct CUctx_st {};
struct CUgraph_st {
  std::vector<std::function<void()>> work;
  CUstream branch = nullptr;  ///< A second stream that an event drew into the capture.
  bool is_joined = true;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  CUgraph capture = nullptr;
};
struct CUevent_st {
  std::size_t after = 0;
  CUgraph capture = nullptr;
};
struct CUfunc_st {
  int shared_limit = 48 << 10;
  void* library = nullptr;  ///< From the fake NVRTC. Other kernels do not run.
};
struct CUmod_st : CUfunc_st {};

namespace deltatune::fake {
namespace {

constexpr unsigned resident_blocks = 7 * 32;
constexpr std::align_val_t alignment{512};

CUctx_st primary;
thread_local int pushed = 0;
std::recursive_mutex mutex;
std::vector<std::function<void()>> queue;
std::size_t done = 0;
std::map<void*, std::size_t> allocations;

// A kernel takes this long for each block, and nothing else takes any time.
constexpr double ms_per_block = 1e-3;
double clock_ms = 0;
std::vector<double> clock_after{0};  // So many items of the queue.

template <class Action>
CUresult succeed(Action action) {
  const std::lock_guard lock(mutex);
  action();
  return CUDA_SUCCESS;
}

template <class Action>
CUresult in_context(Action action) {
  return pushed > 0 ? succeed(action) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult run_until(std::size_t end) {
  return in_context([&] {
    while (done < std::min(end, queue.size())) {
      std::exchange(queue[done++], nullptr)();
      clock_after.push_back(clock_ms);
    }
  });
}

template <class Object>
CUresult create(Object** handle, Object value = {}) {
  return in_context([&] { *handle = new Object(value), ++card().live_handles; });
}

template <class Object>
CUresult destroy(Object* handle) {
  return in_context([&] { delete handle, --card().live_handles; });
}

CUresult allocate(void** memory, std::size_t bytes) {
  return in_context([&] { *memory = operator new(bytes, alignment), ++card().live_handles; });
}

CUresult release(void* memory) {
  return in_context(
      [&] { run_until(queue.size()), operator delete(memory, alignment), --card().live_handles; });
}

void* host(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

std::function<void()> run_of(const HostKernel& kernel, const CUlaunchConfig& config, void** arguments) {
  std::vector<std::vector<char>> values;
  for (std::size_t i = 0; i < kernel.parameters; ++i) {
    values.emplace_back(static_cast<char*>(arguments[i]), static_cast<char*>(arguments[i]) + kernel.sizes[i]);
  }
  const std::array shape{config.gridDimX,  config.gridDimY,  config.gridDimZ,
                         config.blockDimX, config.blockDimY, config.blockDimZ};
  return [&kernel, shape, values]() mutable {
    std::vector<void*> addresses(values.size());
    std::ranges::transform(values, addresses.begin(), [](auto& value) { return value.data(); });
    kernel.run(shape.data(), addresses.data());
    clock_ms += ms_per_block * shape[0] * shape[1] * shape[2];
  };
}

}  // namespace

Card& card() {
  static Card only;
  return only;
}

int context_depth() { return pushed; }

CUresult enqueue(CUstream stream, std::function<void()> work) {
  if (stream == nullptr) return in_context([&] { run_until(SIZE_MAX), work(); });  // Its callers never wait.
  return in_context(
      [&] { (stream->capture != nullptr ? stream->capture->work : queue).push_back(std::move(work)); });
}

extern "C" {

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return *version = 13000, CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult, const char** name) { return *name = "FAKE", CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) { return *text = "refused", CUDA_SUCCESS; }

CUresult cuDeviceGetCount(int* count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int index) { return *device = index, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  return std::snprintf(name, size, "%s", card().name), CUDA_SUCCESS;
}
CUresult cuDeviceGetPCIBusId(char* bus, int, CUdevice) { return *bus = '\0', CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice) { return *bytes = card().memory_bytes, CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  std::map<CUdevice_attribute, int> values{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card().sm / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card().sm % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, card().shared_bytes},
      {CU_DEVICE_ATTRIBUTE_INTEGRATED, card().is_integrated ? 1 : 0},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 7}};
  return *value = values[attribute], CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  return succeed([&] { *context = &primary, ++card().live_handles; });
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  return succeed([] { --card().live_handles; });
}
CUresult cuCtxPushCurrent(CUcontext) {
  return succeed([] { ++pushed; });
}
CUresult cuCtxPopCurrent(CUcontext*) {
  return in_context([] { --pushed; });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return in_context([&] {
    *total = card().memory_bytes;
    *free = *total - std::min(*total, card().bytes_in_use + card().page_cache_bytes);
  });
}
CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  const std::lock_guard lock(mutex);
  if (bytes > card().memory_bytes - card().bytes_in_use) return CUDA_ERROR_OUT_OF_MEMORY;
  void* memory = nullptr;
  const CUresult result = allocate(&memory, bytes);
  card().bytes_in_use += allocations[memory] = bytes;
  card().peak_bytes = std::max(card().peak_bytes, card().bytes_in_use);
  return *address = reinterpret_cast<CUdeviceptr>(memory), result;
}
CUresult cuMemFree(CUdeviceptr address) {
  const std::lock_guard lock(mutex);
  card().bytes_in_use -= allocations.extract(host(address)).mapped();
  return release(host(address));
}
CUresult cuMemHostAlloc(void** memory, std::size_t bytes, unsigned) { return allocate(memory, bytes); }
CUresult cuMemFreeHost(void* memory) { return release(memory); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return enqueue(stream, [=] { std::memcpy(host(to), from, bytes); });
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return enqueue(stream, [=] {
    std::memcpy(to, host(from), bytes);
    if (const auto word = card().downloaded_word)
      std::fill_n(static_cast<std::uint64_t*>(to), bytes / 8, *word);
  });
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return cuMemcpyHtoDAsync(to, host(from), bytes, stream);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
  return enqueue(stream, [=] { std::memset(host(to), value, bytes); });
}
CUresult cuTensorMapEncodeTiled(CUtensorMap*, CUtensorMapDataType, cuuint32_t, void* data,
                                const cuuint64_t* size, const cuuint64_t* row_bytes, const cuuint32_t* box,
                                const cuuint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  const bool aligned = (reinterpret_cast<std::uintptr_t>(data) | *row_bytes) % 16 == 0;
  return aligned && size[0] > 0 && size[1] > 0 && box[1] > 0 && box[1] <= 256 ? in_context([] {})
                                                                              : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) { return create(stream); }
CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }
CUresult cuStreamGetCtx(CUstream, CUcontext* context) { return *context = &primary, CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return run_until(SIZE_MAX); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  if (stream->capture != nullptr && stream->capture != event->capture)
    return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
  return in_context([&] {
    CUgraph graph = event->capture;
    if (graph == nullptr) return;
    if (std::exchange(stream->capture, graph) == nullptr) graph->branch = stream;
    graph->is_joined = stream != graph->branch;
  });
}
CUresult cuEventCreate(CUevent* event, unsigned) { return create(event); }
CUresult cuEventDestroy(CUevent event) { return destroy(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context([&] { *event = {queue.size(), stream != nullptr ? stream->capture : nullptr}; });
}
CUresult cuEventSynchronize(CUevent event) { return run_until(event->after); }
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent stop) {
  return in_context(
      [&] { *ms = static_cast<float>(clock_after.at(stop->after) - clock_after.at(start->after)); });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* code, unsigned, CUjit_option*, void**) {
  succeed([&] { card().loaded_ptx = std::memcmp(code, "\177ELF", 4) != 0; });
  const std::string_view text = static_cast<const char*>(code);
  CUmod_st loaded;
  if (text.starts_with(host_code_mark)) loaded.library = dlopen(&text[host_code_mark.size()], RTLD_NOW);
  return create(module, loaded);
}
CUresult cuModuleUnload(CUmodule module) { return destroy(module); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char*) {
  return *function = module, CUDA_SUCCESS;
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, std::size_t* bytes, CUmodule module, const char* name) {
  void* variable = dlsym(module->library, name);
  Dl_info info{};
  void* symbol = nullptr;
  if (variable == nullptr || dladdr1(variable, &info, &symbol, RTLD_DL_SYMENT) == 0)
    return CUDA_ERROR_NOT_FOUND;
  *bytes = static_cast<ElfW(Sym)*>(symbol)->st_size;
  return *address = reinterpret_cast<CUdeviceptr>(variable), CUDA_SUCCESS;
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute, int bytes) {
  return in_context([&] { function->shared_limit = bytes; });
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void**) {
  const bool has_grid = config->gridDimX > 0 && config->gridDimY - 1 < 65535 && config->gridDimZ - 1 < 65535;
  if (!has_grid || config->blockDimX > 1024 ||
      std::cmp_greater(config->sharedMemBytes, function->shared_limit))
    return CUDA_ERROR_INVALID_VALUE;
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    const bool is_cluster = attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    if (is_cluster && config->gridDimX % attribute.value.clusterDim.x != 0)
      return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    const bool is_cooperative = attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    if (is_cooperative && config->gridDimX > resident_blocks) return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
  }
  if (function->library != nullptr) {
    const auto& kernel = *static_cast<const HostKernel*>(dlsym(function->library, "host_kernel"));
    return enqueue(config->hStream, run_of(kernel, *config, arguments));
  }
  return in_context([&] { card().launched_early = config->numAttrs == 1; });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) { return CUDA_SUCCESS; }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) { return create(&stream->capture); }
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = std::exchange(stream->capture, nullptr);
  if ((*graph)->branch != nullptr) (*graph)->branch->capture = nullptr;
  return (*graph)->is_joined ? in_context([] {}) : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return create(executable, {*graph});
}
CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy(executable); }
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return enqueue(stream, [graph = *executable] {
    for (const auto& work : graph.work) work();
  });
}

}  // extern "C"
}  // namespace deltatune::fake
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
