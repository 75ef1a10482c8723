// The two-phase chunked form without mma.sync: scalar, or on WMMA.
#include "runtime/ops/deltanet/deltanet.hpp"

namespace deltatune {
namespace {

class BlockDeltaNet : public Variant {
 public:
  explicit BlockDeltaNet(bool wmma) : wmma_(wmma) {}

  [[nodiscard]] std::string_view name() const override { return wmma_ ? "wmma" : "scalar"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(!wmma_ || problem.target.has_wmma(), wmma_ && problem.target.has_tensor_cores);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    if (!wmma_) return {{"chunk", {16, 32, 64}, 16}, {"j_splits", {2, 4, 8}, 4}};
    // A block has an SM to itself, and a second wave would take as long as the first.
    const int heads = problem.key.sequences * problem.shape.value_heads;
    const int j_splits = 4 * heads <= target_for(problem.target.sm).multiprocessors ? 4 : 2;
    return {{"chunk", {16, 32, 64}, problem.target.shared_bytes > 64 * 1024 ? 64 : 32},
            {"j_splits", {2, 4, 8}, j_splits}};
  }

  /// `scalar` is meant for cards without tensor cores. On the others, the tiles that fit take seconds to
  /// compile.
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& /*knobs*/) const override {
    return problem.key.tokens > 1 && (wmma_ || !problem.target.has_tensor_cores);
  }

  void launch(Call call) const override {
    const kernels::DeltaHeads heads = delta_heads(call.problem.shape);
    const int chunk = call.knob("chunk");
    const int j_splits = call.knob("j_splits");
    const int operand_bytes = wmma_ ? 2 : 4;
    const kernels::ChunkParams params{convolve(call), take_chunk_records(call, chunk)};
    call.queue.launch(kernels::BlockSolve{heads, chunk, operand_bytes},
                      {heads.values, ceil_div(call.rows(), chunk), call.sequences()}, params);
    call.queue.launch(kernels::BlockScan{heads, chunk, j_splits, operand_bytes},
                      {j_splits, heads.values, call.sequences()}, params);
    apply_gated_norm(call, params.mixer);
  }

 private:
  bool wmma_;
};

}  // namespace

VariantPointer scalar_deltanet() { return std::make_unique<BlockDeltaNet>(false); }
VariantPointer wmma_deltanet() { return std::make_unique<BlockDeltaNet>(true); }

}  // namespace deltatune
