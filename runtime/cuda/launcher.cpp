#include "runtime/cuda/launcher.hpp"

#include <mutex>
#include <set>
#include <vector>

#include "runtime/support/parallel.hpp"

namespace deltatune::cuda {

// A card is never older than its target. CUDA graphs can hold programmatic dependent launches from CUDA 12.3
// on.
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
    const KernelSpec& kernel = missing[i];
    Module loaded =
        load_module(context_, compiler.binary(kernel), kernel.name, kernel.shared_bytes, kernel.label());
    const std::lock_guard lock(adding);
    loaded_.emplace(kernel, std::move(loaded));
  });
}

void Launcher::launch(const KernelSpec& kernel, Grid grid, const void* params, CUstream stream,
                      bool may_start_early) const {
  const auto found = loaded_.find(kernel);
  if (found == loaded_.end()) throw unavailable("cannot launch kernel {}: it was not loaded", kernel.label());

  std::array<CUlaunchAttribute, 2> attributes{};
  CUlaunchConfig config{.gridDimX = static_cast<unsigned>(grid.x),
                        .gridDimY = static_cast<unsigned>(grid.y),
                        .gridDimZ = static_cast<unsigned>(grid.z),
                        .blockDimX = static_cast<unsigned>(kernel.threads),
                        .blockDimY = 1,
                        .blockDimZ = 1,
                        .sharedMemBytes = static_cast<unsigned>(kernel.shared_bytes),
                        .hStream = stream,
                        .attrs = attributes.data()};
  if (kernel.cooperative) {
    add_attribute(config, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
  } else if (dependent_launch_ && may_start_early) {
    add_attribute(config, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        .programmaticStreamSerializationAllowed = 1;
  }
  if (kernel.cluster_blocks > 1) {
    add_attribute(config, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {
        1, static_cast<unsigned>(kernel.cluster_blocks), 1};
  }
  void* argument = const_cast<void*>(params);
  launch_function(context_, found->second.function, config, &argument, [&] { return kernel.label(); });
}

}  // namespace deltatune::cuda
