#include "runtime/cuda/driver.hpp"

#include "runtime/support/errors.hpp"

namespace deltatune::cuda {
namespace {

Error no_gpu(std::string_view reason, std::string_view remedy) {
  return unavailable(
      "no GPU can be used: {}; {}. Models also run on the CPU, but tuning and timing need a GPU", reason,
      remedy);
}

SharedLibrary open_driver() {
  std::string reason;
  if (auto library = SharedLibrary::open("libcuda.so.1", &reason)) return *library;
  throw no_gpu(fmt::format("there is no NVIDIA driver ({})", reason), "install one");
}

// Sticky errors: a kernel's fault is reported by some later call, and by every call after that.
bool is_kernel_fault(CUresult result) {
  return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
         result == CUDA_ERROR_ASSERT ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

}  // namespace

Driver::Driver() : library(open_driver()) {
  if (const CUresult result = cuInit(0); result != CUDA_SUCCESS) {
    throw no_gpu(describe(result), "check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  check(cuDriverGetVersion(&version), "read the driver's version");
}

void Driver::check(CUresult result, std::string_view action) const {
  if (result == CUDA_SUCCESS) return;
  if (is_kernel_fault(result)) {
    throw unavailable("a kernel crashed: {}; only a new process can use the GPU again", describe(result));
  }
  throw unavailable("cannot {}: {}", action, describe(result));
}

std::string Driver::describe(CUresult result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS || cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    return fmt::format("CUDA error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", text, name);
}

std::string Driver::version_text() const {
  return fmt::format("{}.{}", major_version(), version % 1000 / 10);
}

}  // namespace deltatune::cuda
