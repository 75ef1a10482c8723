#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "runtime/cuda/context.hpp"
#include "runtime/cuda/lt_matmul.hpp"

namespace deltatune::cuda {

/// GEMMs through cuBLASLt and cuBLAS. Handles and workspace are made up front, so any can be captured in a
/// CUDA graph.
class Blas {
 public:
  Blas(const Context& context, const DeviceInfo& card);

  /// Such as "13.1.0".
  [[nodiscard]] std::string version() const;

  void multiply(const GemmCall& product, CUstream stream);
  [[nodiscard]] std::vector<std::string> algorithms(const GemmCall& product);

 private:
  LtMatmul& prepared(const Gemm& gemm, const std::string& algorithm);
  cublasStatus_t run_gemm_ex(const Gemm& gemm, const GemmCall& product, CUstream stream);

  const Context& context_;
  Target target_;
  LtApi lt_;
  ClassicApi classic_;
  Buffer workspace_;
  Owned<cublasLtHandle_t> lt_handle_;
  Owned<cublasHandle_t> classic_handle_;
  std::map<std::pair<Gemm, std::string>, LtMatmul> prepared_;
};

}  // namespace deltatune::cuda
