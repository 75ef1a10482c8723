#pragma once

#include "kernels/attention/launch.hpp"
#include "runtime/ops/variant.hpp"

namespace deltatune {

VariantPointer row_attention();
VariantPointer decode_attention();
VariantPointer cublas_attention();
VariantPointer scalar_attention();
VariantPointer wmma_attention();
VariantPointer mma_attention();
VariantPointer wgmma_attention();

/// The packed query rows of each KV head of each sequence.
int query_rows(const Problem& problem);

/// Writes the new keys and values to the cache, and the queries if the mixer has a buffer for them.
void apply_rope(Queue& queue, const Problem& problem, const kernels::AttentionMixer& mixer);

/// The call's mixer with its queries, which are computed first unless they were given.
kernels::AttentionMixer prepare_queries(Call& call);

void take_partials(Call& call, kernels::AttentionMixer& mixer, int splits);
void merge_partials(Call& call, const kernels::AttentionMixer& mixer, int splits);

/// A variant that is one kernel over blocks of rows, with the knob `key_splits`.
class SplitAttention : public Variant {
 public:
  [[nodiscard]] std::optional<std::string> conflict(const Problem& problem,
                                                    const Knobs& knobs) const override;
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override;
  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice, int measured) const override;
  void launch(Call call) const final;

 protected:
  /// Prefers as many splits as give each SM `blocks_per_processor` blocks, with enough keys for each.
  static Knob key_splits(const Problem& problem, int rows_per_block, int least_keys,
                         int blocks_per_processor);

  [[nodiscard]] virtual int rows_per_block(const Knobs& knobs) const {
    return value_of(knobs, "query_block");
  }
  [[nodiscard]] virtual int blocks_per_processor() const { return 1; }
  virtual void attend(Call& call, Grid grid, const kernels::AttentionMixer& mixer) const = 0;
};

}  // namespace deltatune
