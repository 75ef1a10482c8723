#include "runtime/cuda/launcher.hpp"

#include <array>
#include <mutex>
#include <set>
#include <vector>

#include "runtime/support/parallel.hpp"

namespace deltatune::cuda {

// A card is never older than its target. Graphs can hold dependent launches from CUDA 12.3 on.
Launcher::Launcher(const Context& context, const Target& target)
    : context_(context),
      shared_limit_(target.shared_bytes),
      dependent_launch_(target.has_dependent_launch() && context.driver().version >= 12030) {}

void Launcher::load(std::span<const KernelSpec> kernels, Compiler& compiler) {
  std::vector<KernelSpec> missing;
  for (const KernelSpec& kernel : std::set(kernels.begin(), kernels.end())) {
    if (kernel.shared_bytes > shared_limit_) {
      throw unavailable("kernel {} needs {} bytes of shared memory, and a block may have {}", kernel.label(),
                        kernel.shared_bytes, shared_limit_);
    }
    if (!loaded_.contains(kernel)) missing.push_back(kernel);
  }
  std::mutex adding;
  parallel_for(missing.size(), [&](std::size_t i) {
    Loaded loaded = load_one(missing[i], compiler.binary(missing[i]));
    const std::lock_guard lock(adding);
    loaded_.emplace(missing[i], std::move(loaded));
  });
}

Launcher::Loaded Launcher::load_one(const KernelSpec& kernel, const Binary& binary) const {
  const Context::Scope scope(context_);
  const Driver& driver = context_.driver();
  const std::string action = "load kernel " + kernel.label();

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

  Loaded loaded{context_.own(module, driver.cuModuleUnload)};
  driver.check(driver.cuModuleGetFunction(&loaded.function, module, kernel.name.c_str()), action);
  if (kernel.shared_bytes > 0) {
    driver.check(
        driver.cuFuncSetAttribute(loaded.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                  kernel.shared_bytes),
        fmt::format("give {} bytes of shared memory to kernel {}", kernel.shared_bytes, kernel.label()));
  }
  return loaded;
}

void Launcher::launch(const KernelSpec& kernel, Grid grid, const void* params, CUstream stream) const {
  const auto found = loaded_.find(kernel);
  if (found == loaded_.end()) throw unavailable("cannot launch kernel {}: it was not loaded", kernel.label());

  CUlaunchAttribute may_start_early{};
  may_start_early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  may_start_early.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{.gridDimX = static_cast<unsigned>(grid.x),
                              .gridDimY = static_cast<unsigned>(grid.y),
                              .gridDimZ = static_cast<unsigned>(grid.z),
                              .blockDimX = static_cast<unsigned>(kernel.threads),
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = static_cast<unsigned>(kernel.shared_bytes),
                              .hStream = stream,
                              .attrs = &may_start_early,
                              .numAttrs = dependent_launch_ ? 1U : 0U};
  void* argument = const_cast<void*>(params);

  const Context::Scope scope(context_);
  const CUresult result =
      context_.driver().cuLaunchKernelEx(&config, found->second.function, &argument, nullptr);
  if (result != CUDA_SUCCESS) {
    context_.driver().check(
        result,
        fmt::format("launch kernel {} as {}x{}x{} blocks of {} threads with {} bytes of shared memory",
                    kernel.label(), grid.x, grid.y, grid.z, kernel.threads, kernel.shared_bytes));
  }
}

}  // namespace deltatune::cuda
