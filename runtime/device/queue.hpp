#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "kernels/common/types.hpp"
#include "runtime/device/kernel_spec.hpp"
#include "runtime/support/data_type.hpp"

namespace deltatune {

struct Grid {
  int x = 1, y = 1, z = 1;
};

/// out[m][n] = a[m][k] b[n][k]^T, row-major, with operands of the target's 16-bit type and f32 accumulation.
struct GemmCall {
  enum class Library { cublaslt, gemm_ex };

  template <class Pointer>
  struct Matrix {
    Pointer data = nullptr;
    std::int64_t row_stride = 0;  ///< In elements, as is `batch_stride`.
    std::int64_t batch_stride = 0;
  };

  int m = 0, n = 0, k = 0;
  Matrix<const void*> a, b;
  Matrix<void*> out;
  DataType out_type = DataType::f32;
  bool accumulate = false;  ///< Adds to `out`.
  bool b_is_k_by_n = false;
  int batches = 1;
  Library library = Library::cublaslt;  ///< cublasGemmEx is also the fallback where cuBLASLt has no kernel.
  std::string algorithm;  ///< From Device::algorithms. Empty or unfit for this shape: cuBLASLt picks.
};

/// A row-major 16-bit matrix that TMA moves in boxes of `box_rows` by 64 columns, with the 128-byte swizzle.
/// What lies outside it reads as zero and is not written.
struct TiledMatrix {
  const void* data = nullptr;
  std::int64_t rows = 0, columns = 0, row_stride = 0;
  int box_rows = 0;
};

/// An ordered queue of kernels and GEMMs. A Device runs them; a DryRun only records what they would need.
class Queue {
 public:
  virtual ~Queue() = default;

  /// The kernel takes `*params` as its one argument. Where the target has programmatic dependent launch, it
  /// may start while the one before it runs: every kernel waits for its predecessor itself.
  virtual void enqueue(const KernelSpec& kernel, Grid grid, const void* params) = 0;
  virtual void multiply(const GemmCall& product) = 0;
  [[nodiscard]] virtual kernels::TensorMap map_tiles(const TiledMatrix& matrix) = 0;

  /// Starts a kernel after all that was enqueued so far, on a side branch: what follows does not wait for it
  /// until `join`. There is one branch at a time. A queue may also just run it in order.
  virtual void fork(const KernelSpec& kernel, Grid grid, const void* params) {
    enqueue(kernel, grid, params);
  }
  virtual void join() {}

  template <class Config>
  void launch(const Config& config, Grid grid, const typename Config::Params& params) {
    enqueue(spec_of(config), grid, &params);
  }
};

}  // namespace deltatune
