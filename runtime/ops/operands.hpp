#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <variant>

#include "kernels/attention/mixer.hpp"
#include "kernels/deltanet/mixer.hpp"
#include "kernels/fp8/launch.hpp"
#include "kernels/gemm/launch.hpp"
#include "kernels/moe/launch.hpp"
#include "kernels/persistent/launch.hpp"
#include "runtime/ops/problem.hpp"

namespace deltatune {

using kernels::ceil_div;
using kernels::Half;
using kernels::round_up;

struct ProjectionOperands {
  Projection projection;
  const void* in = nullptr;
  kernels::Norm norm{};
  const void* weight = nullptr;
  void* out = nullptr;
  kernels::DeltaMixer mixer{};     ///< Only for Epilogue::convolve.
  bool weight_is_scratch = false;  ///< An earlier kernel writes the weight, so it cannot be prefetched.

  /// These replace `in` or `out` where one projection hands its results to the next in FP8: see fp8.hpp.
  std::optional<kernels::Fp8Activations> quantized_in{}, quantized_out{};
};

struct AttentionOperands {
  /// The variant supplies the buffers for partial sums, and the queries unless they are given. If they are,
  /// the cache must hold the new keys and values too.
  kernels::AttentionMixer mixer{};
  std::span<const kernels::SequenceInfo> infos;  ///< The host's copy, for variants that cannot be captured.
};

struct StepOperands {
  std::span<const kernels::StepLayer> layers;
  const kernels::SequenceInfo* info = nullptr;
  const Half* residual = nullptr;
  Half* mailboxes = nullptr;  ///< For all layers. The last layer's hold the result.

  /// Launches the attention of a layer, for a variant that leaves it out.
  std::function<void(int layer, const Half* projected, Half* out)> attend;
};

struct RouterOperands {
  const void* residual = nullptr;
  const float* weight = nullptr;
  float* logits = nullptr;
};

/// The card's cache of the experts that are in host memory.
struct ExpertCacheView {
  kernels::ExpertDirectory directory{};
  std::array<kernels::Misses, 2> misses{};  ///< A prefetch writes one while the other is being copied.
  std::byte* first_slot = nullptr;
  std::size_t slot_bytes = 0;
};

/// A layer's experts, one after the other, each in its ExpertLayout.
struct ExpertWeights {
  const std::byte* data = nullptr;
  bool with_shared = false;                ///< The shared expert comes last among them.
  const ExpertCacheView* cache = nullptr;  ///< Null if they are on the card.
  int first_entry = 0;                     ///< In the cache's directory.
};

struct ExpertOperands {
  std::byte* residual = nullptr;
  kernels::Norm norm{};
  const float* logits = nullptr;  ///< The router's.
  ExpertWeights weights;

  /// Where the shared expert runs as a dense MLP: the input of its down projection, which gets its gate here.
  Half* shared_activated = nullptr;
  bool prefetched = false;  ///< All of the layer's experts are in the cache already.
};

struct Operands : std::variant<ProjectionOperands, kernels::DeltaMixer, AttentionOperands, StepOperands,
                               RouterOperands, ExpertOperands> {
  using variant::variant;
};

inline kernels::DeltaHeads delta_heads(const ModelShape& shape) {
  return {shape.key_heads, shape.value_heads};
}
inline kernels::AttentionHeads attention_heads(const ModelShape& shape) {
  return {shape.query_heads, shape.kv_heads};
}

/// With the format of the problem's cache, as kernels need them.
inline kernels::AttentionHeads attention_heads(const Problem& problem) {
  return {problem.shape.query_heads, problem.shape.kv_heads, problem.key.part.kv_bits};
}

/// As kernels::Residual.
inline DataType residual_type(const Target& target) {
  return target.half_type() == DataType::bf16 ? DataType::bf16 : DataType::f32;
}

/// As kernels::Output.
inline DataType output_type(const Projection& projection, const Target& target) {
  if (projection.epilogue == Epilogue::logits) return DataType::f32;
  return projection.normed() ? target.half_type() : residual_type(target);
}

/// Dummy operands for a dry run.
inline Operands stand_in_operands(const Problem& problem) {
  return record_of(problem.key.operation).stand_in(problem);
}

/// Throws unless the kernels cover the shape.
void require_kernels_for(const ModelShape& shape);

}  // namespace deltatune
