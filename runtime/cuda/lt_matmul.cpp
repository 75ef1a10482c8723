#include "runtime/cuda/lt_matmul.hpp"

#include <algorithm>
#include <bit>

#include "runtime/cuda/algorithm_text.hpp"

namespace deltatune::cuda {
namespace {

constexpr int max_algorithms = 16;
constexpr std::string_view describing = "describe a product to cuBLASLt";

constexpr std::array alignment_preferences{
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
constexpr std::array alignment_needs{
    CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES,
    CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES};

template <class Pointer>
Gemm::Operand transposed(const GemmCall::Matrix<Pointer>& matrix, DataType type, int rows, int columns,
                         int batches) {
  const std::int64_t batch_stride = batches > 1 ? matrix.batch_stride : 0;
  const std::uint64_t offsets = reinterpret_cast<std::uintptr_t>(matrix.data) |
                                (matrix.row_stride | batch_stride) * size_of(type) | 256;
  return {cuda_type(type), columns, rows, matrix.row_stride, batch_stride, 1U << std::countr_zero(offsets)};
}

// An attribute's type is part of the call: cuBLASLt checks its size.
template <class Setter, class Descriptor, class Attribute, class Value>
cublasStatus_t set_attribute(Setter set, const Descriptor& descriptor, Attribute attribute, Value value) {
  return set(descriptor.get(), attribute, &value, sizeof(value));
}

}  // namespace

Gemm::Gemm(const GemmCall& product, const Target& target)
    : a(product.b_is_k_by_n
            ? transposed(product.b, target.half_type(), product.k, product.n, product.batches)
            : transposed(product.b, target.half_type(), product.n, product.k, product.batches)),
      b(transposed(product.a, target.half_type(), product.m, product.k, product.batches)),
      c(transposed(product.out, product.out_type, product.m, product.n, product.batches)),
      transform_a(product.b_is_k_by_n ? CUBLAS_OP_N : CUBLAS_OP_T),
      batches(product.batches),
      compute(target.has_mma() && !target.has_tensor_cores ? CUBLAS_COMPUTE_32F_PEDANTIC
                                                           : CUBLAS_COMPUTE_32F) {}

LtMatmul::LtMatmul(const LtApi& api, cublasLtHandle_t handle, const Gemm& gemm, const std::string& algorithm)
    : api_(api),
      handle_(handle),
      gemm_(gemm),
      operation_(describe_operation()),
      a_(describe(gemm.a)),
      b_(describe(gemm.b)),
      c_(describe(gemm.c)),
      choices_(suggestions(1)) {
  if (const auto bits = parse_algorithm(algorithm, api.cublasLtGetVersion())) {
    const auto stored = std::bit_cast<cublasLtMatmulAlgo_t>(*bits);
    if (suits(stored)) choices_.insert(choices_.begin(), stored);
  }
}

std::vector<std::string> LtMatmul::algorithms() const {
  std::vector<std::string> texts;
  for (const cublasLtMatmulAlgo_t& algorithm : suggestions(max_algorithms)) {
    std::string text = print_algorithm(std::bit_cast<AlgorithmBits>(algorithm), api_.cublasLtGetVersion());
    if (suits(algorithm) && std::count(texts.begin(), texts.end(), text) == 0)
      texts.push_back(std::move(text));
  }
  return texts;
}

cublasStatus_t LtMatmul::run(const GemmCall& product, void* workspace, cudaStream_t stream) {
  const float alpha = 1;
  const float beta = product.accumulate ? 1 : 0;
  for (; !choices_.empty(); choices_.erase(choices_.begin())) {
    const cublasStatus_t status =
        api_.cublasLtMatmul(handle_, operation_.get(), &alpha, product.b.data, a_.get(), product.a.data,
                            b_.get(), &beta, product.out.data, c_.get(), product.out.data, c_.get(),
                            &choices_.front(), workspace, blas_workspace_bytes, stream);
    const bool refused = status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE ||
                         status == CUBLAS_STATUS_ARCH_MISMATCH;
    if (!refused) return status;
  }
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

LtMatmul::Descriptor<cublasLtMatmulDescOpaque_t> LtMatmul::describe_operation() const {
  cublasLtMatmulDesc_t created = nullptr;
  api_.check(api_.cublasLtMatmulDescCreate(&created, gemm_.compute, CUDA_R_32F), describing);
  Descriptor<cublasLtMatmulDescOpaque_t> operation(created, api_.cublasLtMatmulDescDestroy);
  api_.check(set_attribute(api_.cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSA,
                           static_cast<std::int32_t>(gemm_.transform_a)),
             describing);
  return operation;
}

LtMatmul::Descriptor<cublasLtMatrixLayoutOpaque_t> LtMatmul::describe(const Gemm::Operand& operand) const {
  cublasLtMatrixLayout_t created = nullptr;
  api_.check(
      api_.cublasLtMatrixLayoutCreate(&created, operand.type, operand.rows, operand.columns, operand.leading),
      describing);
  Descriptor<cublasLtMatrixLayoutOpaque_t> layout(created, api_.cublasLtMatrixLayoutDestroy);
  const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    api_.check(set_attribute(api_.cublasLtMatrixLayoutSetAttribute, layout, attribute, value), describing);
  };
  set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, std::int32_t{gemm_.batches});
  set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{operand.batch_stride});
  return layout;
}

std::vector<cublasLtMatmulAlgo_t> LtMatmul::suggestions(int count) const {
  cublasLtMatmulPreference_t created = nullptr;
  api_.check(api_.cublasLtMatmulPreferenceCreate(&created), describing);
  const Descriptor<cublasLtMatmulPreferenceOpaque_t> preference(created,
                                                                api_.cublasLtMatmulPreferenceDestroy);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    api_.check(set_attribute(api_.cublasLtMatmulPreferenceSetAttribute, preference, attribute, value),
               describing);
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{blas_workspace_bytes});
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, exact_reductions());
  for (std::size_t i = 0; i < alignment_preferences.size(); ++i)
    set(alignment_preferences[i], alignments()[i]);

  std::vector<cublasLtMatmulHeuristicResult_t> results(count);
  int found = 0;
  // If the heuristic fails for any reason, cublasGemmEx is tried next and reports its own failure.
  if (api_.cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), a_.get(), b_.get(), c_.get(), c_.get(),
                                          created, count, results.data(), &found) != CUBLAS_STATUS_SUCCESS) {
    return {};
  }
  std::vector<cublasLtMatmulAlgo_t> algorithms;
  for (int i = 0; i < found; ++i) {
    if (results[i].state == CUBLAS_STATUS_SUCCESS) algorithms.push_back(results[i].algo);
  }
  return algorithms;
}

bool LtMatmul::suits(const cublasLtMatmulAlgo_t& algorithm) const {
  cublasLtMatmulHeuristicResult_t result{};
  if (api_.cublasLtMatmulAlgoCheck(handle_, operation_.get(), a_.get(), b_.get(), c_.get(), c_.get(),
                                   &algorithm, &result) != CUBLAS_STATUS_SUCCESS ||
      result.workspaceSize > blas_workspace_bytes) {
    return false;
  }
  // cublasLtMatmulAlgoCheck sees neither the pointers nor the precision that we ask for.
  const auto read = [&](auto get, auto attribute) {
    std::uint32_t value = 0;
    std::size_t written = 0;
    return get(&algorithm, attribute, &value, sizeof(value), &written) == CUBLAS_STATUS_SUCCESS ? value : 0;
  };
  for (std::size_t i = 0; i < alignment_needs.size(); ++i) {
    if (read(api_.cublasLtMatmulAlgoCapGetAttribute, alignment_needs[i]) > alignments()[i]) return false;
  }
  return (read(api_.cublasLtMatmulAlgoConfigGetAttribute, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME) &
          ~exact_reductions()) == 0;
}

// The other split-K reduction schemes round each partial sum to the output's type.
std::uint32_t LtMatmul::exact_reductions() const {
  return gemm_.c.type == CUDA_R_32F ? CUBLASLT_REDUCTION_SCHEME_MASK : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
}

std::array<std::uint32_t, 4> LtMatmul::alignments() const {
  return {gemm_.a.alignment, gemm_.b.alignment, gemm_.c.alignment, gemm_.c.alignment};
}

}  // namespace deltatune::cuda
