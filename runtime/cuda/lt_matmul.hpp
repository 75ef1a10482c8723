#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/cuda/blas_api.hpp"
#include "runtime/device/queue.hpp"
#include "runtime/device/target.hpp"

namespace deltatune::cuda {

/// A GEMM as cuBLAS sees it. Read column-major, a row-major matrix is its own transpose, so out = a b^T
/// becomes out^T = b a^T: cuBLAS's A is `b`, its B is `a`, and its C and D are `out`.
struct Gemm {
  struct Operand {
    cudaDataType type{};
    std::int64_t rows = 0, columns = 0, leading = 0, batch_stride = 0;
    std::uint32_t alignment = 0;  ///< In bytes, of every column in every batch.

    auto operator<=>(const Operand&) const = default;
  };

  Gemm(const GemmCall& product, const Target& target);

  Operand a, b, c;
  cublasOperation_t transform_a;
  int batches;
  cublasComputeType_t compute;  ///< The pedantic one keeps cuBLAS off tensor cores.

  auto operator<=>(const Gemm&) const = default;
};

/// cuBLASLt's descriptors for one Gemm. The context must be current in every call.
class LtMatmul {
 public:
  /// Uses `algorithm` if it suits this Gemm, and otherwise asks the heuristic.
  LtMatmul(const LtApi& api, cublasLtHandle_t handle, const Gemm& gemm, const std::string& algorithm);

  [[nodiscard]] std::vector<std::string> algorithms() const;

  /// CUBLAS_STATUS_NOT_SUPPORTED, with nothing enqueued, if cuBLASLt has no kernel for it.
  cublasStatus_t run(const GemmCall& product, void* workspace, cudaStream_t stream);

 private:
  template <class Opaque>
  using Descriptor = std::unique_ptr<Opaque, cublasStatus_t (*)(Opaque*)>;

  [[nodiscard]] Descriptor<cublasLtMatmulDescOpaque_t> describe_operation() const;
  [[nodiscard]] Descriptor<cublasLtMatrixLayoutOpaque_t> describe(const Gemm::Operand& operand) const;
  [[nodiscard]] std::vector<cublasLtMatmulAlgo_t> suggestions(int count) const;
  [[nodiscard]] bool suits(const cublasLtMatmulAlgo_t& algorithm) const;
  [[nodiscard]] std::uint32_t exact_reductions() const;
  [[nodiscard]] std::array<std::uint32_t, 4> alignments() const;

  const LtApi& api_;
  cublasLtHandle_t handle_;
  Gemm gemm_;
  Descriptor<cublasLtMatmulDescOpaque_t> operation_;
  Descriptor<cublasLtMatrixLayoutOpaque_t> a_, b_, c_;
  std::vector<cublasLtMatmulAlgo_t> choices_;  // Best first. One that is refused is dropped.
};

}  // namespace deltatune::cuda
