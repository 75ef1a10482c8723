// Fused attention on each kind of tensor core. `query_block` counts packed rows: tokens times the heads of a
// group.
#include "runtime/ops/attention.hpp"

namespace deltatune {
namespace {

constexpr int least_keys_per_split = 256;

kernels::FlashShape flash_shape(const Call& call) {
  return {attention_heads(call.problem.shape), call.knob("query_block"), call.knob("key_block"),
          call.knob("stages")};
}

/// Half blocks while whole ones would not outnumber the multiprocessors, as the longest then sets the time.
int preferred_query_block(const Problem& problem) {
  const Key& key = problem.key;
  if (key.sequences > 1) return key.tokens * attention_heads(problem.shape).group() <= 64 ? 64 : 128;
  return key.tokens * problem.shape.query_heads <= 128 * 128 && (key.context == 0 || key.tokens <= few_tokens)
             ? 64
             : 128;
}

class WmmaAttention : public SplitAttention {
 public:
  [[nodiscard]] std::string_view name() const override { return "wmma"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.target.has_wmma(), problem.target.has_tensor_cores);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const bool roomy = problem.target.shared_bytes > 64 * 1024;
    const int query_block = roomy ? 32 : 16;
    return {{"query_block", {16, 32}, query_block},
            {"key_block", {32, 64}, roomy ? 64 : 32},
            key_splits(problem, query_block, least_keys_per_split, 1)};
  }

  /// It is here for Volta.
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    return !problem.target.has_async_copy() && SplitAttention::promising(problem, knobs);
  }

 private:
  void attend(Call& call, Grid grid, const kernels::AttentionMixer& mixer) const override {
    call.queue.launch(kernels::BlockAttention{attention_heads(call.problem.shape), call.knob("query_block"),
                                              call.knob("key_block")},
                      grid, mixer);
  }
};

class MmaAttention : public SplitAttention {
 public:
  [[nodiscard]] std::string_view name() const override { return "mma"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.target.has_mma(), problem.target.has_tensor_cores);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const Target& target = problem.target;
    const int query_block = target.has_async_copy() ? preferred_query_block(problem) : 64;
    return {{"query_block", {64, 128}, query_block},
            {"key_block", {32, 64}, target.shared_bytes > 160 * 1024 ? 64 : 32},
            {"stages", target.has_async_copy() ? std::vector{1, 2} : std::vector{1}, 1},
            key_splits(problem, query_block, least_keys_per_split, 1)};
  }

 private:
  void attend(Call& call, Grid grid, const kernels::AttentionMixer& mixer) const override {
    call.queue.launch(kernels::FlashMma{flash_shape(call)}, grid, mixer);
  }
};

class WgmmaAttention : public SplitAttention {
 public:
  [[nodiscard]] std::string_view name() const override { return "wgmma"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.target.has_wgmma(), true);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const int query_block = preferred_query_block(problem);
    return {{"query_block", {64, 128}, query_block},
            {"key_block",
             {kernels::narrow_key_block, kernels::wide_key_block},
             query_block == 64 ? kernels::narrow_key_block : kernels::wide_key_block},
            {"stages", {2, 3}, 2},
            key_splits(problem, query_block, least_keys_per_split, 1)};
  }

 private:
  void attend(Call& call, Grid grid, const kernels::AttentionMixer& mixer) const override {
    const kernels::FlashWgmma kernel{flash_shape(call)};
    const TiledMatrix queries{mixer.queries,
                              std::int64_t{call.sequences()} * kernel.shape.heads.kv * mixer.query_rows,
                              kernels::attention_dim, kernels::attention_dim, kernel.shape.query_block};
    call.queue.launch(kernel, grid, {call.queue.map_tiles(queries), mixer});
  }
};

}  // namespace

VariantPointer wmma_attention() { return std::make_unique<WmmaAttention>(); }
VariantPointer mma_attention() { return std::make_unique<MmaAttention>(); }
VariantPointer wgmma_attention() { return std::make_unique<WgmmaAttention>(); }

}  // namespace deltatune
