#pragma once

#include <map>
#include <span>

#include "runtime/cuda/module.hpp"
#include "runtime/jit/compiler.hpp"

namespace deltatune::cuda {

/// Compiles, loads and launches kernels, and keeps their modules.
class Launcher {
 public:
  Launcher(const Context& context, const Target& target);

  void load(std::span<const KernelSpec> kernels, Compiler& compiler);

  /// `may_start_early` allows programmatic dependent launch, where the target has it.
  void launch(const KernelSpec& kernel, Grid grid, const void* params, CUstream stream,
              bool may_start_early) const;

 private:
  const Context& context_;
  int shared_limit_;
  bool dependent_launch_;
  std::map<KernelSpec, Module> loaded_;
};

}  // namespace deltatune::cuda
