// Flash attention on each kind of tensor core, and on none. `query_block` counts packed rows: tokens times
// the heads of a group.
#include "runtime/ops/attention/attention.hpp"

namespace deltatune {
namespace {

constexpr int least_keys_per_split = 256;

kernels::FlashShape flash_shape(const Call& call) {
  return {attention_heads(call.problem), call.knob("query_block"), call.knob("key_block"),
          call.knob("stages")};
}

/// Half-size query blocks while full ones would not outnumber the SMs, as the longest block then sets the
/// time. This depends on the generation and not the card, so that a prebuilt bundle has the kernels.
int preferred_query_block(const Problem& problem, int whole = kernels::largest_query_block) {
  const Key& key = problem.key;
  const int half = whole / 2;
  if (key.sequences > 1) return key.tokens * attention_heads(problem).group() <= half ? half : whole;
  const int processors = problem.target.sm < 80 ? target_for(problem.target.sm).multiprocessors : 128;
  const bool few_blocks = key.tokens * problem.shape.query_heads <= whole * processors;
  return few_blocks && (key.context <= middle_context || key.tokens <= few_tokens) ? half : whole;
}

class ScalarAttention : public SplitAttention {
 public:
  [[nodiscard]] std::string_view name() const override { return "scalar"; }
  [[nodiscard]] Fit fit(const Problem& /*problem*/) const override { return Fit::preferred; }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    // With 128 keys, a P100 would spill registers, and hold one block in an SM's 64 KB.
    // The other Pascal cards would spill with a quantised cache.
    const int sm = problem.target.sm;
    const int key_block = sm == 60 || (sm == 61 && attention_heads(problem).is_quantised()) ? 64 : 128;
    return {{"query_block", {32, 64}, 64},
            {"key_block", {64, 128}, key_block},
            key_splits(problem, 64, least_keys_per_split, blocks_per_processor())};
  }

  /// This variant is meant for cards without tensor cores.
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    return !problem.target.has_tensor_cores && SplitAttention::promising(problem, knobs);
  }

 private:
  [[nodiscard]] int blocks_per_processor() const override { return 2; }

  void attend(Call& call, Grid grid, const kernels::AttentionMixer& mixer) const override {
    call.queue.launch(kernels::ScalarAttention{attention_heads(call.problem), call.knob("query_block"),
                                               call.knob("key_block")},
                      grid, mixer);
  }
};

class WmmaAttention : public SplitAttention {
 public:
  [[nodiscard]] std::string_view name() const override { return "wmma"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.target.has_wmma(), problem.target.has_tensor_cores);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const bool roomy = problem.target.shared_bytes > 64 * 1024;
    const int query_block = roomy ? preferred_query_block(problem, 64) : 32;
    return {{"query_block", {16, 32, 64}, query_block},
            {"key_block", {32, 64}, roomy ? 64 : 32},
            key_splits(problem, query_block, least_keys_per_split, 1)};
  }

  /// This variant is meant for Volta.
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    return !problem.target.has_async_copy() && SplitAttention::promising(problem, knobs);
  }

 private:
  void attend(Call& call, Grid grid, const kernels::AttentionMixer& mixer) const override {
    call.queue.launch(
        kernels::FlashWmma{attention_heads(call.problem), call.knob("query_block"), call.knob("key_block")},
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
    const int query_block = preferred_query_block(problem);
    // A quantised cache comes through the registers, as any does without cp.async.
    const bool is_quantised = attention_heads(problem).is_quantised();
    const bool would_spill = is_quantised || target.sm == 120;
    return {{"query_block", {64, 128}, query_block},
            {"key_block", {32, 64}, target.shared_bytes > 64 * 1024 && !would_spill ? 64 : 32},
            {"stages", target.has_async_copy() && !is_quantised ? std::vector{1, 2} : std::vector{1}, 1},
            key_splits(problem, query_block, least_keys_per_split, 1)};
  }

 private:
  void attend(Call& call, Grid grid, const kernels::AttentionMixer& mixer) const override {
    kernels::FlashMma kernel{flash_shape(call)};
    if (kernel.shared_bytes() > call.problem.target.shared_bytes)
      kernel.shape.held_channels = kernels::attention_dim / 2;
    call.queue.launch(kernel, grid, mixer);
  }
};

/// The other kernels give each warp rows of its own, which leaves most of them idle in a decode step. At 16
/// bits that is still enough to keep up with memory.
class DecodeAttention : public SplitAttention {
  using Kernel = kernels::FlashDecode;

 public:
  [[nodiscard]] std::string_view name() const override { return "decode"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.target.has_mma() && attention_heads(problem).is_quantised(),
                  problem.target.has_tensor_cores && has_at_most(2, problem));
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const Target& target = problem.target;
    return {{"warps", {4, 8}, target.has_async_copy() ? 8 : 4},
            {"stages", target.has_async_copy() ? std::vector{1, 2, 3} : std::vector{1},
             target.shared_bytes > 160 * 1024 ? 2 : 1},
            key_splits(problem, Kernel::query_block, least_keys_per_split, 1)};
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    return has_at_most(4, problem) && SplitAttention::promising(problem, knobs);
  }

 private:
  /// Each block of query rows dequantizes the cache anew.
  static bool has_at_most(int query_blocks, const Problem& problem) {
    return problem.key.tokens * attention_heads(problem).group() <= query_blocks * Kernel::query_block;
  }

  [[nodiscard]] int rows_per_block(const Knobs& /*knobs*/) const override { return Kernel::query_block; }

  void attend(Call& call, Grid grid, const kernels::AttentionMixer& mixer) const override {
    call.queue.launch(Kernel{attention_heads(call.problem), call.knob("warps"), call.knob("stages")}, grid,
                      mixer);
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

VariantPointer scalar_attention() { return std::make_unique<ScalarAttention>(); }
VariantPointer wmma_attention() { return std::make_unique<WmmaAttention>(); }
VariantPointer mma_attention() { return std::make_unique<MmaAttention>(); }
VariantPointer decode_attention() { return std::make_unique<DecodeAttention>(); }
VariantPointer wgmma_attention() { return std::make_unique<WgmmaAttention>(); }

}  // namespace deltatune
