#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

#include <string_view>

#include "runtime/jit/shared_library.hpp"
#include "runtime/support/data_type.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::cuda {

constexpr std::size_t blas_workspace_bytes = 32 << 20;

// The app may have loaded any cuBLAS from 12.0 on, so import nothing that 12.0 lacks.

struct LtApi {
  SharedLibrary library;
  DELTATUNE_IMPORT(cublasLtGetVersion);
  DELTATUNE_IMPORT(cublasLtGetStatusName);
  DELTATUNE_IMPORT(cublasLtCreate);
  DELTATUNE_IMPORT(cublasLtDestroy);
  DELTATUNE_IMPORT(cublasLtMatmulDescCreate);
  DELTATUNE_IMPORT(cublasLtMatmulDescDestroy);
  DELTATUNE_IMPORT(cublasLtMatmulDescSetAttribute);
  DELTATUNE_IMPORT(cublasLtMatrixLayoutCreate);
  DELTATUNE_IMPORT(cublasLtMatrixLayoutDestroy);
  DELTATUNE_IMPORT(cublasLtMatrixLayoutSetAttribute);
  DELTATUNE_IMPORT(cublasLtMatmulPreferenceCreate);
  DELTATUNE_IMPORT(cublasLtMatmulPreferenceDestroy);
  DELTATUNE_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  DELTATUNE_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  DELTATUNE_IMPORT(cublasLtMatmulAlgoCheck);
  DELTATUNE_IMPORT(cublasLtMatmulAlgoCapGetAttribute);
  DELTATUNE_IMPORT(cublasLtMatmulAlgoConfigGetAttribute);
  DELTATUNE_IMPORT(cublasLtMatmul);

  /// For the statuses of both libraries. `action` completes "cannot ...".
  void check(cublasStatus_t status, std::string_view action) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw unavailable("cannot {}: {}", action, cublasLtGetStatusName(status));
  }
};

struct ClassicApi {
  // The header overloads both names. The casts choose the exported functions, and check these signatures.
  using Gemm = decltype(static_cast<cublasStatus_t (*)(
                            cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                            const void*, cudaDataType, int, const void*, cudaDataType, int, const void*,
                            void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t)>(cublasGemmEx));
  using BatchedGemm =
      decltype(static_cast<cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                              int, const void*, const void*, cudaDataType, int, long long,
                                              const void*, cudaDataType, int, long long, const void*, void*,
                                              cudaDataType, int, long long, int, cublasComputeType_t,
                                              cublasGemmAlgo_t)>(cublasGemmStridedBatchedEx));

  SharedLibrary library;
  DELTATUNE_IMPORT(cublasCreate);
  DELTATUNE_IMPORT(cublasDestroy);
  DELTATUNE_IMPORT(cublasSetMathMode);
  DELTATUNE_IMPORT(cublasSetStream);
  DELTATUNE_IMPORT(cublasSetWorkspace);
  Gemm gemm = library.function<Gemm>("cublasGemmEx");
  BatchedGemm batched_gemm = library.function<BatchedGemm>("cublasGemmStridedBatchedEx");
};

constexpr cudaDataType cuda_type(DataType type) {
  if (type == DataType::f32) return CUDA_R_32F;
  return type == DataType::bf16 ? CUDA_R_16BF : CUDA_R_16F;
}

}  // namespace deltatune::cuda
