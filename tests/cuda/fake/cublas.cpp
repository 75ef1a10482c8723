#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>

#include "runtime/support/data_type.hpp"
#include "tests/cuda/fake/card.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

namespace deltatune::fake {
namespace {

constexpr cublasStatus_t ok = CUBLAS_STATUS_SUCCESS;

// Every descriptor is a table of its attributes.
using Table = std::map<int, std::int64_t>;

Table& table(void* descriptor) { return *static_cast<Table*>(descriptor); }

template <class Opaque>
cublasStatus_t make_table(Opaque** descriptor, Table attributes = {}) {
  return *descriptor = reinterpret_cast<Opaque*>(new Table(std::move(attributes))), ok;
}

cublasStatus_t drop_table(void* descriptor) { return delete &table(descriptor), ok; }

cublasStatus_t set(void* descriptor, int attribute, const void* value, std::size_t size) {
  table(descriptor)[attribute] =
      size == 4 ? *static_cast<const std::int32_t*>(value) : *static_cast<const std::int64_t*>(value);
  return ok;
}

// Column-major, as cuBLAS defines it.
struct Matrix {
  const void* data;
  std::int64_t cuda_type, leading, batch_stride;

  [[nodiscard]] DataType type() const {
    return cuda_type == CUDA_R_32F ? DataType::f32 : cuda_type == CUDA_R_16F ? DataType::f16 : DataType::bf16;
  }
  [[nodiscard]] void* at(int batch, int row, int column) const {
    return const_cast<char*>(static_cast<const char*>(data)) +
           (batch * batch_stride + column * leading + row) * size_of(type());
  }
  float operator()(int batch, int row, int column) const {
    float value = 0;
    widen(type(), at(batch, row, column), {&value, 1});
    return value;
  }
};

cublasStatus_t multiply(cudaStream_t stream, bool transpose_a, int m, int n, int k, int batches, Matrix a,
                        Matrix b, float beta, Matrix c) {
  if (a.leading < (transpose_a ? k : m) || b.leading < k || c.leading < m) return CUBLAS_STATUS_INVALID_VALUE;
  if (!card().multiplies) return ok;
  const auto work = [=] {
    for (int batch = 0; batch < batches; ++batch) {
      for (int row = 0; row < m; ++row) {
        for (int column = 0; column < n; ++column) {
          float sum = beta == 0 ? 0 : beta * c(batch, row, column);
          for (int i = 0; i < k; ++i)
            sum += (transpose_a ? a(batch, i, row) : a(batch, row, i)) * b(batch, i, column);
          narrow({&sum, 1}, c.type(), c.at(batch, row, column));
        }
      }
    }
  };
  return enqueue(stream, work) == CUDA_SUCCESS ? ok : CUBLAS_STATUS_EXECUTION_FAILED;
}

Matrix matrix(const void* data, cublasLtMatrixLayout_t layout) {
  Table& of = table(layout);
  return {data, of[CUBLASLT_MATRIX_LAYOUT_TYPE], of[CUBLASLT_MATRIX_LAYOUT_LD],
          of[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET]};
}

// Four algorithms: any product suits 1; 2 needs aligned memory; 3 sums a split k in place; 4 needs an even n.
constexpr int algorithm_count = 4;

int number_of(const cublasLtMatmulAlgo_t* algorithm) { return static_cast<int>(algorithm->data[0]); }

cublasStatus_t give(void* out, std::uint32_t value) { return *static_cast<std::uint32_t*>(out) = value, ok; }

}  // namespace

extern "C" {

std::size_t cublasLtGetVersion() { return 120901; }
const char* cublasLtGetStatusName(cublasStatus_t) { return "FAKE"; }
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return make_table(handle); }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return drop_table(handle); }
cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* made, cublasComputeType_t compute,
                                        cudaDataType_t) {
  card().was_pedantic = compute == CUBLAS_COMPUTE_32F_PEDANTIC;
  return make_table(made);
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t made) { return drop_table(made); }
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t of,
                                              cublasLtMatmulDescAttributes_t attribute, const void* value,
                                              std::size_t size) {
  return set(of, attribute, value, size);
}
cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* made, cudaDataType type, std::uint64_t rows,
                                          std::uint64_t columns, std::int64_t leading) {
  return make_table(made, {{CUBLASLT_MATRIX_LAYOUT_TYPE, type},
                           {CUBLASLT_MATRIX_LAYOUT_ROWS, rows},
                           {CUBLASLT_MATRIX_LAYOUT_COLS, columns},
                           {CUBLASLT_MATRIX_LAYOUT_LD, leading}});
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t made) { return drop_table(made); }
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t of,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                std::size_t size) {
  return set(of, attribute, value, size);
}
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* made) { return make_table(made); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t made) { return drop_table(made); }
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t of,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, std::size_t size) {
  return set(of, attribute, value, size);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results, int* found) {
  *found = card().lt_has_kernels ? std::min(wanted, algorithm_count) : 0;
  for (int i = 0; i < *found; ++i) results[i] = {.algo = {{i + 1U, 0, ~0ULL}}, .state = ok};
  return ok;
}
cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                       cublasLtMatrixLayout_t, cublasLtMatrixLayout_t c,
                                       cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t* algorithm,
                                       cublasLtMatmulHeuristicResult_t*) {
  return number_of(algorithm) == 4 && table(c)[CUBLASLT_MATRIX_LAYOUT_COLS] % 2 != 0
             ? CUBLAS_STATUS_NOT_SUPPORTED
             : ok;
}
cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                                 cublasLtMatmulAlgoCapAttributes_t, void* alignment,
                                                 std::size_t, std::size_t*) {
  return give(alignment, number_of(algorithm) == 2 ? 16 : 2);
}
cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                                    cublasLtMatmulAlgoConfigAttributes_t, void* reduction,
                                                    std::size_t, std::size_t*) {
  return give(reduction,
              number_of(algorithm) == 3 ? CUBLASLT_REDUCTION_SCHEME_INPLACE : CUBLASLT_REDUCTION_SCHEME_NONE);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void*, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void*, cublasLtMatrixLayout_t, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm, void*,
                              std::size_t, cudaStream_t stream) {
  const auto rows = [](void* layout) { return table(layout)[CUBLASLT_MATRIX_LAYOUT_ROWS]; };
  const auto columns = [](void* layout) { return table(layout)[CUBLASLT_MATRIX_LAYOUT_COLS]; };
  const bool transpose = table(operation)[CUBLASLT_MATMUL_DESC_TRANSA] == CUBLAS_OP_T;
  const std::pair a_shape =
      transpose ? std::pair(columns(a_layout), rows(a_layout)) : std::pair(rows(a_layout), columns(a_layout));
  if (a_shape != std::pair(rows(d_layout), rows(b_layout)) || columns(b_layout) != columns(d_layout))
    return CUBLAS_STATUS_INTERNAL_ERROR;
  card().last_algorithm = number_of(algorithm);
  return multiply(stream, transpose, rows(d_layout), columns(d_layout), rows(b_layout),
                  table(d_layout)[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT], matrix(a, a_layout),
                  matrix(b, b_layout), *static_cast<const float*>(beta), matrix(d, d_layout));
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) { return *handle = new cublasContext, ok; }
cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, ok; }
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return ok; }
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) { return *handle = {stream}, ok; }
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void*, std::size_t) {
  return handle->has_workspace = true, ok;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transform_a,
                                          cublasOperation_t, int m, int n, int k, const void*, const void* a,
                                          cudaDataType a_type, int lda, long long a_stride, const void* b,
                                          cudaDataType b_type, int ldb, long long b_stride, const void* beta,
                                          void* c, cudaDataType c_type, int ldc, long long c_stride,
                                          int batches, cublasComputeType_t compute, cublasGemmAlgo_t) {
  card().was_pedantic = compute == CUBLAS_COMPUTE_32F_PEDANTIC;
  if (!handle->has_workspace) return CUBLAS_STATUS_ALLOC_FAILED;
  card().last_algorithm = 0;
  return multiply(handle->stream, transform_a == CUBLAS_OP_T, m, n, k, batches, {a, a_type, lda, a_stride},
                  {b, b_type, ldb, b_stride}, *static_cast<const float*>(beta), {c, c_type, ldc, c_stride});
}
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transform_a,
                            cublasOperation_t transform_b, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                            int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, transform_a, transform_b, m, n, k, alpha, a, a_type, lda, 0, b,
                                    b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

}  // extern "C"
}  // namespace deltatune::fake
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
