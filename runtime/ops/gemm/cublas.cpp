#include "runtime/ops/gemm/projection.hpp"

namespace deltatune {
namespace {

class CublasProjection : public Variant {
 public:
  explicit CublasProjection(GemmCall::Library library) : library_(library) {}

  [[nodiscard]] std::string_view name() const override {
    return library_ == GemmCall::Library::cublaslt ? "cublaslt" : "gemm_ex";
  }
  [[nodiscard]] Fit fit(const Problem& /*problem*/) const override { return Fit::preferred; }

  /// A cuBLASLt algorithm's tiles fill the GPU at the length it won at, and may leave half of it idle at the
  /// next (wave quantisation). That stops mattering once there are many tiles for each SM.
  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice, int measured) const override {
    constexpr std::int64_t eight_large_tiles = std::int64_t{8} * 128 * 256;
    const std::int64_t tokens = problem.key.tokens;
    const int columns = projection_of(problem).weight_rows();
    return choice.algorithm.empty() || tokens % measured == 0 ||
           tokens * columns >= eight_large_tiles * problem.target.multiprocessors;
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    GemmCall product{.m = call.rows(),
                     .n = projection.weight_rows(),
                     .k = projection.inputs,
                     .a = {product_input(call, operands), projection.inputs},
                     .b = {operands.weight, projection.inputs},
                     .out = {operands.out, projection.out_stride},
                     .out_type = output_type(projection, call.problem.target),
                     .accumulate = !projection.normed(),
                     .library = library_,
                     .algorithm = call.choice.algorithm};
    if (projection.epilogue != Epilogue::swiglu) return call.queue.multiply(product);

    auto* gate_and_up = call.take<Half>(product.m, product.n);
    product.out = {gate_and_up, product.n};
    call.queue.multiply(product);
    apply_swiglu(call.queue, projection.outputs, {gate_and_up, static_cast<Half*>(operands.out), product.m});
  }

 private:
  GemmCall::Library library_;
};

}  // namespace

VariantPointer cublaslt_projection() {
  return std::make_unique<CublasProjection>(GemmCall::Library::cublaslt);
}
VariantPointer gemm_ex_projection() { return std::make_unique<CublasProjection>(GemmCall::Library::gemm_ex); }

}  // namespace deltatune
