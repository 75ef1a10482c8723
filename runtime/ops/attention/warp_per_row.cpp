#include "runtime/ops/attention/attention.hpp"

namespace deltatune {
namespace {

class RowAttentionVariant : public SplitAttention {
 public:
  [[nodiscard]] std::string_view name() const override { return "warp_per_row"; }

  [[nodiscard]] Fit fit(const Problem& problem) const override {
    const Key& key = problem.key;
    const bool is_small = key.tokens == 1 && key.sequences == 1 && key.context <= 1024;
    return fit_if(true, is_small || (key.tokens <= few_tokens && !problem.target.prefers_mma()));
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    return {key_splits(problem, kernels::RowAttention::warps, 16, blocks_per_processor())};
  }

  /// Every row reads every key, which is too slow for many of both. Against tensor cores and with more than a
  /// few tokens it wins only on an empty cache, and that winner would then serve contexts of thousands too.
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const Key& key = problem.key;
    if (key.tokens > few_tokens && problem.target.prefers_mma()) return false;
    return std::int64_t{key.tokens} * (key.tokens + key.context) <= 1 << 20 &&
           SplitAttention::promising(problem, knobs);
  }

 private:
  [[nodiscard]] int rows_per_block(const Knobs& /*knobs*/) const override {
    return kernels::RowAttention::warps;
  }
  [[nodiscard]] int blocks_per_processor() const override { return 8; }

  void attend(Call& call, Grid grid, const kernels::AttentionMixer& mixer) const override {
    call.queue.launch(kernels::RowAttention{attention_heads(call.problem)}, grid, mixer);
  }
};

}  // namespace

VariantPointer row_attention() { return std::make_unique<RowAttentionVariant>(); }

}  // namespace deltatune
