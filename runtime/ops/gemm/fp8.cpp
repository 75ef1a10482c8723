// Weights of another type are first rounded to FP8 in scratch.
#include "runtime/ops/gemm/fp8.hpp"

#include <algorithm>

#include "runtime/ops/gemm/quant.hpp"
#include "runtime/ops/settings.hpp"

namespace deltatune {
namespace {

using kernels::Fp8GemmMma;
using kernels::Fp8GemmWgmma;

constexpr std::string_view on_wgmma = "fp8_wgmma";

/// Up to here, reading the weights takes most of the time, and 16-bit activations are about as fast.
constexpr int most_tokens_in_halves = 64;

/// Rounding a matrix moves about as many bytes as multiplying 250 tokens takes time.
constexpr int fewest_tokens_to_requantize = 1024;

class Fp8Projection : public Variant {
 public:
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& /*knobs*/) const override {
    return problem.key.tokens >=
           (is_in_fp8(problem) ? most_tokens_in_halves : fewest_tokens_to_requantize / 2);
  }

 protected:
  static bool is_in_fp8(const Problem& problem) { return problem.key.part.type == WeightType::fp8; }

  static bool can_use_fp8(const Problem& problem) {
    return problem.target.has_fp8() && problem.key.part.activation_bits == 8 && has_slabs(problem) &&
           problem.key.tokens > few_tokens && projection_of(problem).epilogue != Epilogue::logits;
  }

  /// There is no split-K, so tiles of 128 by 128 must be enough for half of the card.
  static bool pays(const Problem& problem) {
    const int tokens = problem.key.tokens;
    const int tiles = ceil_div(tokens, 128) * ceil_div(projection_of(problem).weight_rows(), 128);
    return (is_in_fp8(problem) ? tokens > most_tokens_in_halves : tokens >= fewest_tokens_to_requantize) &&
           2 * tiles >= target_for(problem.target.sm).multiprocessors;
  }

  /// It has one value, so that every profile and report that shows the choice shows its cost.
  static Knob precision_knob() { return {activation_bits_knob, {8}, 8}; }

  /// Launches what brings both operands into FP8.
  static kernels::Fp8GemmParams quantize_operands(Call& call) {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const kernels::u8* weight = is_in_fp8(call.problem) ? static_cast<const kernels::u8*>(operands.weight)
                                                        : requantize(call, operands);
    const kernels::Fp8Activations in =
        operands.quantized_in ? *operands.quantized_in : quantize(call, operands);
    return {in, weight, slabs_across(projection), results_of(operands, call.rows())};
  }

 private:
  static kernels::Fp8Activations quantize(Call& call, const ProjectionOperands& operands) {
    const Projection& projection = operands.projection;
    const kernels::Fp8Activations out = take_fp8_activations(call.scratch, call.rows(), projection.inputs);
    call.queue.launch(kernels::QuantizeFp8{projection.inputs, projection.normed() ? 1 : 0}, {call.rows()},
                      {static_cast<const Half*>(operands.in), operands.norm, out});
    return out;
  }

  static const kernels::u8* requantize(Call& call, const ProjectionOperands& operands) {
    const int bands = bands_of(operands.projection), across = slabs_across(operands.projection);
    auto* rounded = call.take<kernels::u8>(std::size_t{1} * bands * across, kernels::fp8_slab_bytes);
    call.queue.launch(kernels::RequantizeFp8{operands.projection.storage},
                      {across, ceil_div(bands, kernels::RequantizeFp8::warps)},
                      {static_cast<const kernels::u8*>(operands.weight), rounded, bands});
    return rounded;
  }
};

/// How the tiles of Fp8GemmWgmma fall on the card's clusters.
struct Fp8Waves {
  int clusters, tiles;

  Fp8Waves(const Problem& problem, int cluster_blocks, int multiprocessors)
      : clusters(std::max(multiprocessors / cluster_blocks, 1)),
        tiles(ceil_div(problem.key.tokens, cluster_blocks * Fp8GemmWgmma::tile_tokens) *
              ceil_div(projection_of(problem).weight_rows(), Fp8GemmWgmma::tile_rows)) {}

  /// If the last wave would leave half of the card idle, its tiles are halved.
  [[nodiscard]] int halved() const { return 2 * (tiles % clusters) <= clusters ? tiles % clusters : 0; }
  [[nodiscard]] int half_waves() const { return ceil_div(2 * tiles, clusters); }
};

class Fp8WgmmaProjection : public Fp8Projection {
 public:
  [[nodiscard]] std::string_view name() const override { return on_wgmma; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(can_use_fp8(problem) && problem.target.has_wgmma(), pays(problem));
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    return {{"multicast", {0, 1}, multicast_pays(problem) ? 1 : 0}, precision_knob()};
  }

  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice,
                                  int /*measured*/) const override {
    return value_of(choice.knobs, "multicast") == 0 || multicast_pays(problem);
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const Fp8GemmWgmma kernel{projection.epilogue, call.knob("multicast"), operands.quantized_out ? 1 : 0};
    const Fp8Waves waves(call.problem, kernel.cluster_blocks(), call.problem.target.multiprocessors);
    const int halved = operands.quantized_out ? 0 : waves.halved();
    Fp8GemmWgmma::Params params{.product = quantize_operands(call),
                                .whole_tiles = waves.tiles - halved,
                                .tasks = waves.tiles + halved,
                                .weight_is_scratch = !is_in_fp8(call.problem)};
    const int halves = projection.inputs / 2;
    params.codes = call.queue.map_tiles(
        {params.product.in.codes, call.rows(), halves, halves, Fp8GemmWgmma::tile_tokens});
    if (operands.quantized_out) {
      params.quantized = *operands.quantized_out;
    } else {
      params.out = call.queue.map_tiles({operands.out, call.rows(), projection.outputs, projection.out_stride,
                                         Fp8GemmWgmma::tile_tokens / Fp8GemmWgmma::warps});
    }
    call.queue.launch(kernel, {std::min(waves.clusters, params.tasks), kernel.cluster_blocks()}, params);
  }

 private:
  /// It saves about a twentieth, and an odd number of tiles of tokens leaves one block of a cluster idle.
  static bool multicast_pays(const Problem& problem) {
    const int multiprocessors = target_for(problem.target.sm).multiprocessors;
    return Fp8Waves(problem, 2, multiprocessors).half_waves() <=
           1.05 * Fp8Waves(problem, 1, multiprocessors).half_waves();
  }
};

class Fp8MmaProjection : public Fp8Projection {
 public:
  [[nodiscard]] std::string_view name() const override { return "fp8_mma"; }

  /// sm_90 and sm_100 widen this instruction's operands to 16 bits.
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(can_use_fp8(problem) && !problem.target.has_wgmma(),
                  problem.target.sm != 100 && is_in_fp8(problem) && pays(problem));
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    return {{"tile_tokens", {64, 128}, problem.key.tokens >= 512 ? 128 : 64},
            {"bands_per_warp", {1, 2}, 1},
            precision_knob()};
  }

  void launch(Call call) const override {
    const Projection& projection = std::get<ProjectionOperands>(call.operands).projection;
    const Fp8GemmMma kernel{projection.epilogue, call.knob("tile_tokens"), call.knob("bands_per_warp")};
    call.queue.launch(
        kernel,
        {ceil_div(call.rows(), kernel.tile_tokens), ceil_div(bands_of(projection), kernel.tile_bands())},
        quantize_operands(call));
  }
};

}  // namespace

VariantPointer fp8_wgmma_projection() { return std::make_unique<Fp8WgmmaProjection>(); }
VariantPointer fp8_mma_projection() { return std::make_unique<Fp8MmaProjection>(); }

bool can_hand_over_in_fp8(const Choice& swiglu, const Choice& next) {
  return swiglu.variant == on_wgmma && multiplies_in_fp8(next);
}

kernels::Fp8Activations take_fp8_activations(Scratch& scratch, int tokens, int width) {
  const int padded = round_up(tokens, kernels::Fp8Activations::token_alignment);
  const std::size_t count = std::size_t{1} * padded * width;
  return {scratch.take<kernels::u8>(count), scratch.take<float>(count / kernels::fp8_block_columns), padded};
}

}  // namespace deltatune
