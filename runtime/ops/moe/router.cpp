// The variants of the router. Both are exact in f32.
#include "runtime/ops/moe/moe.hpp"

namespace deltatune {
namespace {

class GemvRouter : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "gemv"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.shape.experts > 0, true);
  }

  /// A few tokens need a warp for each output to reach every SM.
  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const bool is_short = problem.key.tokens <= few_tokens;
    return {{"outputs_per_warp", {1, 4}, is_short ? 1 : 4}, {"warps", {2, 8}, is_short ? 2 : 8}};
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    return value_of(knobs, "outputs_per_warp") > 1 || problem.key.tokens <= 128;
  }

  void launch(Call call) const override {
    const auto& operands = std::get<RouterOperands>(call.operands);
    const int outputs = routing_of(call.problem.shape).logits();
    const kernels::RouterGemv kernel{call.problem.shape.hidden, call.knob("outputs_per_warp"),
                                     call.rows() == 1 ? 1 : 8, call.knob("warps")};
    call.queue.launch(kernel,
                      {ceil_div(outputs, kernel.outputs_per_warp * kernel.warps),
                       ceil_div(call.rows(), kernel.tile_tokens)},
                      {operands.residual, operands.weight, operands.logits, call.rows(), outputs});
  }
};

/// The residual is in BF16 already, so tensor cores lose nothing if the weights are split into BF16 terms.
class CublasRouter : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "cublaslt"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.shape.experts > 0 && residual_type(problem.target) == DataType::bf16 &&
                      problem.key.tokens > few_tokens,
                  problem.key.tokens > 512);
  }

  void launch(Call call) const override {
    const auto& operands = std::get<RouterOperands>(call.operands);
    const int hidden = call.problem.shape.hidden;
    const int outputs = routing_of(call.problem.shape).logits();
    const int weights = outputs * hidden;
    const kernels::SplitRouter kernel{.terms = 3};
    Half* terms = call.take<Half>(kernel.terms, weights);
    call.queue.launch(kernel, {ceil_div(weights / kernels::vector_size, kernels::SplitRouter::threads())},
                      {operands.weight, terms, weights});
    for (int term = 0; term < kernel.terms; ++term) {
      call.queue.multiply({.m = call.rows(),
                           .n = outputs,
                           .k = hidden,
                           .a = {operands.residual, hidden},
                           .b = {terms + std::size_t{1} * term * weights, hidden},
                           .out = {operands.logits, outputs},
                           .accumulate = term > 0});
    }
  }
};

}  // namespace

VariantPointer gemv_router() { return std::make_unique<GemvRouter>(); }
VariantPointer cublaslt_router() { return std::make_unique<CublasRouter>(); }

}  // namespace deltatune
