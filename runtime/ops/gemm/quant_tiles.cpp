// The three variants that run kernels::QuantGemm, or QuantGemmInt8 on the same grid.
#include <algorithm>

#include "runtime/ops/gemm/quant.hpp"
#include "runtime/ops/settings.hpp"
#include "runtime/support/rounding.hpp"

namespace deltatune {
namespace {

constexpr int longest_tile = 64;

/// The warps that an SM needs to keep its memory and its cores busy.
constexpr int wanted_warps = 12;

class TiledProjection : public Variant {
 public:
  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    // A second band halves the reads of shared memory, and doubles the registers.
    const bool has_room = format_of(problem).lane_words() <= 20;
    return knobs_for(problem, tile_tokens(problem, {}),
                     has_room && on_tensor_cores(problem) && problem.key.tokens > 16 ? 2 : 1);
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const int splits = value_of(knobs, "splits");
    const double warps = warps_per_multiprocessor(problem, tile_tokens(problem, knobs),
                                                  value_of(knobs, "bands_per_warp"), splits);
    return (splits == 1 || warps <= 3 * wanted_warps) &&
           (splits == possible_splits(projection_of(problem)).back() || warps >= wanted_warps / 2.0);
  }

  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice,
                                  int /*measured*/) const override {
    return TiledProjection::promising(problem, choice.knobs);
  }

  void launch(Call call) const override {
    launch_tiles(call, gemm_for(call), product_input(call, std::get<ProjectionOperands>(call.operands)));
  }

 protected:
  [[nodiscard]] virtual bool on_tensor_cores(const Problem& problem) const {
    return problem.target.prefers_mma();
  }

  [[nodiscard]] virtual int tile_tokens(const Problem& problem, const Knobs& /*knobs*/) const {
    const int tokens = power_of_two_from(problem.key.tokens);
    return on_tensor_cores(problem) ? std::clamp(tokens, 8, longest_tile) : std::min(tokens, 8);
  }

  static std::vector<Knob> knobs_for(const Problem& problem, int tile_tokens, int bands) {
    const int warps = problem.key.tokens > longest_tile / 2 ? 8 : 4;
    const std::vector<int> splits = possible_splits(projection_of(problem));
    const auto enough = std::find_if(splits.begin(), splits.end() - 1, [&](int count) {
      return warps_per_multiprocessor(problem, tile_tokens, bands, count) >= wanted_warps;
    });
    return {{"warps", {4, 8}, warps}, {"bands_per_warp", {1, 2}, bands}, {"splits", splits, *enough}};
  }

  [[nodiscard]] kernels::QuantGemm gemm_for(const Call& call) const {
    const Projection& projection = std::get<ProjectionOperands>(call.operands).projection;
    const int tile = tile_tokens(call.problem, call.choice.knobs);
    return {.storage = projection.storage,
            .epilogue = epilogue_before_summing(projection, call.knob("splits")),
            .tensor_cores = on_tensor_cores(call.problem) ? 1 : 0,
            .in_bytes = 0,
            .tile_tokens = tile,
            .warps = call.knob("warps"),
            .bands_per_warp = call.knob("bands_per_warp"),
            .stages = call.problem.target.has_async_copy() ? 2 : 1,
            // Only short passes gain enough to be worth another kernel.
            .has_whole_tiles = call.rows() == tile && tile <= few_tokens ? 1 : 0};
  }

  template <class Kernel>
  static void launch_tiles(Call& call, const Kernel& kernel, const void* in) {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const int splits = call.knob("splits");
    multiply_in_splits(call, splits, [&](const kernels::Results& results) {
      call.queue.launch(
          kernel,
          {ceil_div(call.rows(), kernel.tile_tokens), ceil_div(bands_of(projection), kernel.tile_bands()),
           splits},
          {in, static_cast<const kernels::u8*>(operands.weight), slabs_across(projection), results});
    });
  }

 private:
  static double warps_per_multiprocessor(const Problem& problem, int tile_tokens, int bands_per_warp,
                                         int splits) {
    const double tiles = ceil_div(problem.key.tokens, tile_tokens);
    return tiles * splits * bands_of(projection_of(problem)) / bands_per_warp /
           target_for(problem.target.sm).multiprocessors;
  }
};

class FewRowsProjection : public TiledProjection {
 public:
  [[nodiscard]] std::string_view name() const override { return "few_rows"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(has_slabs(problem) && problem.key.tokens <= longest_tile,
                  on_tensor_cores(problem) || problem.key.tokens <= 16);
  }
};

class SlabMmaProjection : public TiledProjection {
 public:
  [[nodiscard]] std::string_view name() const override { return "mma"; }

  /// It dequantizes each weight again for every tile of tokens, so on long prompts dequantizing once wins.
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(has_slabs(problem) && on_tensor_cores(problem) && problem.key.tokens > longest_tile,
                  problem.key.tokens < 1024);
  }
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    return (!problem.target.has_wgmma() || problem.key.tokens <= 128) &&
           TiledProjection::promising(problem, knobs);
  }
};

class IntegerProjection : public TiledProjection {
 public:
  [[nodiscard]] std::string_view name() const override { return "integer"; }

  [[nodiscard]] Fit fit(const Problem& problem) const override {
    const Target& target = problem.target;
    return fit_if(has_slabs(problem) && format_of(problem).has_integer_codes() && target.has_dp4a() &&
                      problem.key.part.activation_bits == 8,
                  !target.has_wgmma() && (!target.prefers_mma() || problem.key.tokens > 1));
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    // Turing lacks the shared memory for the longest tile. The other limits are where ptxas spills.
    const kernels::SlabFormat format = format_of(problem);
    const bool is_blackwell = problem.target.sm >= 100;
    const bool has_room =
        problem.target.has_async_copy() && !is_blackwell && format.stored_bits < 8 && format.stored_bits != 5;
    const int longest = has_room && problem.key.tokens >= 512 ? 128 : 64;
    const bool has_room_for_two = !is_blackwell || format.group == 32;
    const int bands = has_room_for_two && on_tensor_cores(problem) && problem.key.tokens > 16 ? 2 : 1;
    std::vector<Knob> knobs = knobs_for(problem, tile_tokens(problem, {{"tile_tokens", longest}}), bands);
    if (problem.target.prefers_mma()) knobs.push_back({"tile_tokens", {32, 64, 128}, longest});
    // A knob with one value, so that every profile and report that shows the choice shows its cost.
    knobs.push_back({activation_bits_knob, {8}, 8});
    return knobs;
  }

  /// Passes that fill no tile take a shorter one, whatever the knob says.
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const int longest = value_of(knobs, "tile_tokens", longest_tile);
    return (longest == longest_tile || problem.key.tokens > std::min(longest, longest_tile)) &&
           TiledProjection::promising(problem, knobs);
  }

  void launch(Call call) const override {
    const Half* halves = product_input(call, std::get<ProjectionOperands>(call.operands));
    on_tensor_cores(call.problem) ? launch_mma(call, halves) : launch_dp4a(call, halves);
  }

 private:
  void launch_dp4a(Call& call, const Half* halves) const {
    const int inputs = std::get<ProjectionOperands>(call.operands).projection.inputs;
    kernels::QuantGemm gemm = gemm_for(call);
    gemm.in_bytes = 1;
    auto* bytes = call.take<kernels::Int8Activations>(call.rows(), inputs / kernels::quarter_columns);
    const auto quantize = kernels::QuantizeInt8::for_weights(gemm.storage.format(), inputs);
    call.queue.launch(quantize, {call.rows(), ceil_div(quantize.groups, quantize.threads() / 4)},
                      {halves, bytes});
    launch_tiles(call, gemm, bytes);
  }

  void launch_mma(Call& call, const Half* halves) const {
    const int across = slabs_across(std::get<ProjectionOperands>(call.operands).projection);
    const kernels::QuantGemm gemm = gemm_for(call);
    auto* bytes = call.take<kernels::Int8Slab>(round_up(call.rows(), gemm.tile_tokens), across);
    call.queue.launch(kernels::QuantizeInt8Slabs{across, gemm.storage.format().has_codebook() ? 1 : 0},
                      {call.rows(), ceil_div(across, kernels::QuantizeInt8Slabs::warps)}, {halves, bytes});
    launch_tiles(call,
                 kernels::QuantGemmInt8{gemm.storage, gemm.epilogue, gemm.tile_tokens, gemm.warps,
                                        gemm.bands_per_warp, call.problem.target.has_async_copy() ? 1 : 0},
                 bytes);
  }

  [[nodiscard]] bool on_tensor_cores(const Problem& problem) const override {
    return TiledProjection::on_tensor_cores(problem) && problem.key.tokens > 1;
  }

  [[nodiscard]] int tile_tokens(const Problem& problem, const Knobs& knobs) const override {
    const int tokens = power_of_two_from(problem.key.tokens);
    return on_tensor_cores(problem) ? std::clamp(tokens, 8, value_of(knobs, "tile_tokens", longest_tile))
                                    : std::min(tokens, 16);
  }
};

}  // namespace

VariantPointer few_rows_projection() { return std::make_unique<FewRowsProjection>(); }
VariantPointer slab_mma_projection() { return std::make_unique<SlabMmaProjection>(); }
VariantPointer integer_projection() { return std::make_unique<IntegerProjection>(); }

}  // namespace deltatune
