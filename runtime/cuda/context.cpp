#include "runtime/cuda/context.hpp"

#include <algorithm>
#include <exception>

#include "runtime/cuda/card.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::cuda {

// Destructors enter scopes too, so this cannot throw. If it fails, so does the call that it was entered for.
// Relaxed capture mode lets cuBLAS set itself up, and memory be freed, while we or the app capture a CUDA
// graph.
Context::Scope::Scope(const Context& context)
    : driver_(context.driver_), pushed_(driver_.cuCtxPushCurrent(context.handle_) == CUDA_SUCCESS) {
  driver_.cuThreadExchangeStreamCaptureMode(&capture_mode_);
}

Context::Scope::~Scope() {
  driver_.cuThreadExchangeStreamCaptureMode(&capture_mode_);
  CUcontext popped = nullptr;
  if (pushed_) driver_.cuCtxPopCurrent(&popped);
}

Context::Context(int index, std::size_t memory_limit)
    : card_(card_at(driver_, index)),
      is_integrated_(is_integrated(driver_, card_)),
      memory_limit_(memory_limit) {
  driver_.check(driver_.cuDevicePrimaryCtxRetain(&handle_, card_), fmt::format("open GPU {}", index));
}

Context::~Context() { driver_.cuDevicePrimaryCtxRelease(card_); }

Buffer Context::allocate(std::size_t bytes) const {
  const Scope scope(*this);
  CUdeviceptr address = 0;
  const CUresult result = bytes > memory_limit_ - allocated_
                              ? CUDA_ERROR_OUT_OF_MEMORY
                              : driver_.cuMemAlloc(&address, std::max<std::size_t>(bytes, 1));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    throw OutOfMemory(
        fmt::format("not enough GPU memory: {} bytes are needed and {} bytes are free; free some, or use a "
                    "smaller model or capacity",
                    bytes, free_memory()));
  }
  driver_.check(result, fmt::format("allocate {} bytes of GPU memory", bytes));
  allocated_ += bytes;
  return own(reinterpret_cast<std::byte*>(address), [this, bytes](std::byte* memory) {
    driver_.cuMemFree(address_of(memory));
    allocated_ -= bytes;
  });
}

// With unified addressing, which every 64-bit process has, the card sees this memory at the host's address.
Buffer Context::allocate_mapped(std::size_t bytes) const {
  const Scope scope(*this);
  void* memory = nullptr;
  const CUresult result =
      driver_.cuMemHostAlloc(&memory, std::max<std::size_t>(bytes, 1), CU_MEMHOSTALLOC_DEVICEMAP);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    throw OutOfMemory(fmt::format(
        "not enough host memory: {} bytes cannot be pinned; free some, or use a smaller model", bytes));
  }
  driver_.check(result, fmt::format("pin {} bytes of host memory", bytes));
  return own(static_cast<std::byte*>(memory), driver_.cuMemFreeHost);
}

std::size_t Context::free_memory() const {
  std::size_t free = 0;
  std::size_t total = 0;
  call("measure the GPU's free memory", &Driver::cuMemGetInfo, &free, &total);
  // An integrated card reports the page cache as used, although allocating reclaims it.
  if (is_integrated_) free = std::max(free, std::min(available_host_memory(), total - allocated_));
  return std::min(free, memory_limit_ - allocated_);
}

Owned<CUstream> Context::make_stream() const {
  CUstream stream = nullptr;
  call("create a stream", &Driver::cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return own(stream, driver_.cuStreamDestroy);
}

Owned<CUevent> Context::make_event(CUevent_flags flags) const {
  CUevent event = nullptr;
  call("create an event", &Driver::cuEventCreate, &event, flags);
  return own(event, driver_.cuEventDestroy);
}

Owned<CUgraphExec> Context::record(CUstream stream, const std::function<void()>& work) const {
  constexpr std::string_view action = "record a graph";
  const Scope scope(*this);
  driver_.check(driver_.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), action);
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  CUgraph captured = nullptr;
  const CUresult result = driver_.cuStreamEndCapture(stream, &captured);
  const Owned<CUgraph> graph = own(captured, driver_.cuGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  driver_.check(result, action);

  CUgraphExec executable = nullptr;
  driver_.check(driver_.cuGraphInstantiateWithFlags(&executable, graph.get(), 0), "prepare a graph");
  return own(executable, driver_.cuGraphExecDestroy);
}

std::vector<double> Context::time(CUstream stream, std::span<const Owned<CUevent>> marks,
                                  const std::function<void()>& work) const {
  constexpr std::string_view action = "time the GPU's work";
  call(action, &Driver::cuEventRecord, marks.front().get(), stream);
  for (const Owned<CUevent>& mark : marks.subspan(1)) {
    work();
    call(action, &Driver::cuEventRecord, mark.get(), stream);
  }
  call(action, &Driver::cuEventSynchronize, marks.back().get());
  std::vector<double> times;
  for (std::size_t i = 1; i < marks.size(); ++i) {
    float milliseconds = 0;
    call(action, &Driver::elapsed_time, &milliseconds, marks[i - 1].get(), marks[i].get());
    times.push_back(milliseconds);
  }
  return times;
}

}  // namespace deltatune::cuda
