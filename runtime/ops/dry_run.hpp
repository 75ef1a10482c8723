#pragma once

#include <set>
#include <vector>

#include "runtime/device/queue.hpp"
#include "runtime/ops/scratch.hpp"

namespace deltatune {

/// A Queue that runs nothing. Kernels and scratch are found by launching into one, so they are never listed
/// by hand.
class DryRun : public Queue {
 public:
  std::set<KernelSpec> kernels;
  std::vector<GemmCall> products;
  std::size_t scratch_bytes = 0;

  Scratch scratch() { return Scratch::unbacked(scratch_bytes); }
  [[nodiscard]] std::vector<KernelSpec> kernel_list() const { return {kernels.begin(), kernels.end()}; }

  void enqueue(const KernelSpec& kernel, Grid /*grid*/, const void* /*params*/) override {
    kernels.insert(kernel);
  }
  void multiply(const GemmCall& product) override { products.push_back(product); }
  kernels::TensorMap map_tiles(const TiledMatrix& /*matrix*/) override { return {}; }
};

}  // namespace deltatune
