// The variants that quantize activations to FP8. Weights of another type are first rounded to FP8 in scratch.
#include "kernels/fp8/launch.hpp"

#include <algorithm>

#include "runtime/ops/gemm/quant.hpp"
#include "runtime/ops/settings.hpp"

namespace deltatune {
namespace {

using kernels::Fp8GemmMma;
using kernels::Fp8GemmWgmma;

/// Up to here, reading the weights takes most of the time, and 16-bit activations are as fast.
constexpr int most_tokens_in_halves = 128;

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

  /// There is no split-K, so the smallest tiles must be enough for half of the card.
  static bool pays(const Problem& problem) {
    const int tokens = problem.key.tokens;
    const int tiles = ceil_div(tokens, 64) * ceil_div(projection_of(problem).weight_rows(), 128);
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

    const kernels::QuantizeFp8 kernel{projection.inputs, projection.normed() ? 1 : 0};
    const int padded = round_up(call.rows(), call.knob("tile_tokens"));
    const kernels::Fp8Activations in{call.take<kernels::u8>(padded, projection.inputs),
                                     call.take<float>(kernel.blocks() + 1, padded), padded};
    call.queue.launch(kernel, {call.rows()}, {static_cast<const Half*>(operands.in), operands.norm, in});
    return {in, weight, slabs_across(projection), results_of(operands, call.rows())};
  }

 private:
  static const kernels::u8* requantize(Call& call, const ProjectionOperands& operands) {
    const int slabs = bands_of(operands.projection) * slabs_across(operands.projection);
    auto* rounded = call.take<kernels::u8>(slabs, kernels::fp8_slab_bytes);
    call.queue.launch(kernels::RequantizeFp8{operands.projection.storage},
                      {ceil_div(slabs, kernels::RequantizeFp8::warps)},
                      {static_cast<const kernels::u8*>(operands.weight), rounded, slabs});
    return rounded;
  }
};

class Fp8WgmmaProjection : public Fp8Projection {
 public:
  [[nodiscard]] std::string_view name() const override { return "fp8_wgmma"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(can_use_fp8(problem) && problem.target.has_wgmma(), pays(problem));
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    return {{"tile_tokens", {128, 256}, likeliest_tile(problem)}, {"multicast", {0, 1}, 1}, precision_knob()};
  }

  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice,
                                  int /*measured*/) const override {
    return cost(problem, value_of(choice.knobs, "tile_tokens")) <
           1.1 * cost(problem, likeliest_tile(problem));
  }

  void launch(Call call) const override {
    const Projection& projection = std::get<ProjectionOperands>(call.operands).projection;
    const Fp8GemmWgmma kernel{projection.epilogue, call.knob("tile_tokens"), call.knob("multicast")};
    const kernels::Fp8GemmParams product = quantize_operands(call);
    const int halves = projection.inputs / 2;
    const TiledMatrix codes{product.in.codes, call.rows(), halves, halves, kernel.box_tokens()};
    const TiledMatrix out{product.results.out, call.rows(), projection.outputs, projection.out_stride,
                          kernel.half_tokens()};
    const int cluster = kernel.cluster_blocks();
    const int tiles = tiles_of(projection, call.rows(), kernel.tile_tokens, cluster);
    const int resident = std::max(call.problem.target.multiprocessors / cluster, 1);
    // If the last wave would leave half of the card idle, its tiles are halved.
    const int halved = 2 * (tiles % resident) <= resident ? tiles % resident : 0;
    call.queue.launch(
        kernel, {std::min(resident, tiles + halved), cluster},
        {call.queue.map_tiles(codes), call.queue.map_tiles(out), product, tiles - halved, tiles + halved});
  }

 private:
  static int tiles_of(const Projection& projection, int tokens, int tile_tokens, int cluster = 1) {
    return ceil_div(tokens, tile_tokens) *
           ceil_div(projection.weight_rows(), cluster * Fp8GemmWgmma::tile_rows);
  }

  /// Waves of half tiles. Each also waits for its tensor cores about as long as 32 tokens take.
  static double cost(const Problem& problem, int tile_tokens) {
    const int half_tiles = 2 * tiles_of(projection_of(problem), problem.key.tokens, tile_tokens);
    return ceil_div(half_tiles, target_for(problem.target.sm).multiprocessors) * (tile_tokens / 2.0 + 32);
  }

  static int likeliest_tile(const Problem& problem) {
    return cost(problem, 128) < cost(problem, 256) ? 128 : 256;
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

}  // namespace deltatune
