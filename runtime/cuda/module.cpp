#include "runtime/cuda/module.hpp"

#include <array>

#include "runtime/support/errors.hpp"

namespace deltatune::cuda {

Module load_module(const Context& context, const Binary& binary, const std::string& entry, int shared_bytes,
                   const std::string& label) {
  const Context::Scope scope(context);
  const Driver& driver = context.driver();
  const std::string action = "load kernel " + label;

  std::array<char, 4096> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  const CUresult result =
      driver.cuModuleLoadDataEx(&module, binary.code.c_str(), options.size(), options.data(), values.data());
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION || result == CUDA_ERROR_INVALID_IMAGE) {
    throw unavailable("cannot {}: {}; update the driver, or compile with an NVRTC no newer than CUDA {}",
                      action, driver.describe(result), driver.version_text());
  }
  if (result == CUDA_ERROR_INVALID_PTX)
    throw unavailable("cannot {}: {}\n{}", action, driver.describe(result), log.data());
  driver.check(result, action);

  Module loaded{context.own(module, driver.cuModuleUnload)};
  driver.check(driver.cuModuleGetFunction(&loaded.function, module, entry.c_str()), action);
  if (shared_bytes > 0) {
    driver.check(driver.cuFuncSetAttribute(loaded.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                           shared_bytes),
                 fmt::format("give {} bytes of shared memory to kernel {}", shared_bytes, label));
  }
  return loaded;
}

void launch_function(const Context& context, CUfunction function, const CUlaunchConfig& config,
                     void** arguments, const std::function<std::string()>& label) {
  const Context::Scope scope(context);
  const CUresult result = context.driver().cuLaunchKernelEx(&config, function, arguments, nullptr);
  if (result == CUDA_SUCCESS) return;
  context.driver().check(
      result, fmt::format("launch kernel {} as {}x{}x{} blocks of {} threads with {} bytes of shared memory",
                          label(), config.gridDimX, config.gridDimY, config.gridDimZ,
                          std::uint64_t{config.blockDimX} * config.blockDimY * config.blockDimZ,
                          config.sharedMemBytes));
}

}  // namespace deltatune::cuda
