#include "runtime/cuda/blas.hpp"

#include <algorithm>

namespace deltatune::cuda {
namespace {

constexpr std::size_t max_prepared_products = 4096;

SharedLibrary open_cublas_lt(const Driver& driver, int sm) {
  const int newest_major = sm < 75 ? 12 : driver.major_version();
  for (const auto& path : toolkit_candidates("cublasLt", newest_major)) {
    if (auto library = SharedLibrary::open(path)) return *library;
  }
  if (newest_major > 12) {
    throw unavailable(
        "found no cuBLAS; install it (from the CUDA toolkit, or `libcublas` from conda-forge) and add its "
        "folder to LD_LIBRARY_PATH");
  }
  throw unavailable(
      "found no cuBLAS 12, and cuBLAS 13 does not support {}; install that of CUDA 12.9 (from its toolkit, "
      "or "
      "`libcublas=12.9` from conda-forge) and add its folder to LD_LIBRARY_PATH",
      sm < 75 ? fmt::format("sm_{}", sm) : "a driver for CUDA " + driver.version_text());
}

// cuBLAS and cuBLASLt work together only if they are of the same release.
SharedLibrary open_cublas_beside(const LtApi& lt) {
  const std::string name = fmt::format("libcublas.so.{}", lt.cublasLtGetVersion() / 10000);
  std::string reason;
  for (const auto& path : {lt.library.path().replace_filename(name), std::filesystem::path(name)}) {
    if (auto library = SharedLibrary::open(path, &reason)) return *library;
  }
  throw unavailable("cannot load the cuBLAS that belongs with {} ({}); install it again",
                    lt.library.path().string(), reason);
}

bool is_empty(const GemmCall& product) { return std::min({product.m, product.n, product.batches}) == 0; }

}  // namespace

Blas::Blas(const Context& context, const DeviceInfo& card)
    : context_(context),
      target_(card.target),
      lt_{open_cublas_lt(context.driver(), card.sm)},
      classic_{open_cublas_beside(lt_)},
      workspace_(context.allocate(blas_workspace_bytes)) {
  const Context::Scope scope(context);
  const std::string action = "start cuBLAS " + version();
  cublasLtHandle_t lt_handle = nullptr;
  lt_.check(lt_.cublasLtCreate(&lt_handle), action);
  lt_handle_ = context.own(lt_handle, lt_.cublasLtDestroy);
  cublasHandle_t classic_handle = nullptr;
  lt_.check(classic_.cublasCreate(&classic_handle), action);
  classic_handle_ = context.own(classic_handle, classic_.cublasDestroy);
  lt_.check(classic_.cublasSetMathMode(classic_handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
            action);
}

std::string Blas::version() const {
  const std::size_t number = lt_.cublasLtGetVersion();
  return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

void Blas::multiply(const GemmCall& product, CUstream stream) {
  if (is_empty(product)) return;
  const Context::Scope scope(context_);
  const Gemm gemm(product, target_);
  cublasStatus_t status = CUBLAS_STATUS_NOT_SUPPORTED;
  if (product.library == GemmCall::Library::cublaslt) {
    status = prepared(gemm, product.algorithm).run(product, workspace_.get(), stream);
  }
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) status = run_gemm_ex(gemm, product, stream);
  if (status != CUBLAS_STATUS_SUCCESS) {
    lt_.check(
        status,
        fmt::format(
            "launch a product with m={} n={} k={} in {} batches, row strides {}, {} and {} and {} output",
            product.m, product.n, product.k, product.batches, product.a.row_stride, product.b.row_stride,
            product.out.row_stride, name_of(product.out_type)));
  }
}

std::vector<std::string> Blas::algorithms(const GemmCall& product) {
  if (is_empty(product)) return {};
  const Context::Scope scope(context_);
  return prepared(Gemm(product, target_), "").algorithms();
}

LtMatmul& Blas::prepared(const Gemm& gemm, const std::string& algorithm) {
  if (prepared_.size() >= max_prepared_products) prepared_.clear();
  return prepared_.try_emplace({gemm, algorithm}, lt_, lt_handle_.get(), gemm, algorithm).first->second;
}

cublasStatus_t Blas::run_gemm_ex(const Gemm& gemm, const GemmCall& product, CUstream stream) {
  cublasHandle_t handle = classic_handle_.get();
  // In this order, since setting the stream resets the workspace.
  lt_.check(classic_.cublasSetStream(handle, stream), "give cuBLAS its stream");
  lt_.check(classic_.cublasSetWorkspace(handle, workspace_.get(), blas_workspace_bytes),
            "give cuBLAS its workspace");

  const float alpha = 1;
  const float beta = product.accumulate ? 1 : 0;
  const auto leading = [](const Gemm::Operand& operand) { return static_cast<int>(operand.leading); };
  if (gemm.batches == 1) {
    return classic_.gemm(handle, gemm.transform_a, CUBLAS_OP_N, product.n, product.m, product.k, &alpha,  //
                         product.b.data, gemm.a.type, leading(gemm.a),                                    //
                         product.a.data, gemm.b.type, leading(gemm.b), &beta,                             //
                         product.out.data, gemm.c.type, leading(gemm.c), gemm.compute, CUBLAS_GEMM_DEFAULT);
  }
  return classic_.batched_gemm(handle, gemm.transform_a, CUBLAS_OP_N, product.n, product.m, product.k,
                               &alpha,                                                                    //
                               product.b.data, gemm.a.type, leading(gemm.a), gemm.a.batch_stride,         //
                               product.a.data, gemm.b.type, leading(gemm.b), gemm.b.batch_stride, &beta,  //
                               product.out.data, gemm.c.type, leading(gemm.c), gemm.c.batch_stride,       //
                               gemm.batches, gemm.compute, CUBLAS_GEMM_DEFAULT);
}

}  // namespace deltatune::cuda
