// The three variants that run kernels::QuantGemm.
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
    const bool has_room = !in_bytes() && projection_of(problem).storage.format().stored_bits == 4;
    const int bands = has_room && on_tensor_cores(problem) && problem.key.tokens > 16 ? 2 : 1;
    const int warps = problem.key.tokens > longest_tile / 2 ? 8 : 4;
    const std::vector<int> splits = possible_splits(projection_of(problem));
    const auto enough = std::find_if(splits.begin(), splits.end() - 1, [&](int count) {
      return warps_per_multiprocessor(problem, bands, count) >= wanted_warps;
    });
    return {{"warps", {4, 8}, warps}, {"bands_per_warp", {1, 2}, bands}, {"splits", splits, *enough}};
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const int splits = value_of(knobs, "splits");
    const double warps = warps_per_multiprocessor(problem, value_of(knobs, "bands_per_warp"), splits);
    return (splits == 1 || warps <= 3 * wanted_warps) &&
           (splits == possible_splits(projection_of(problem)).back() || warps >= wanted_warps / 2.0);
  }

  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice,
                                  int /*measured*/) const override {
    return TiledProjection::promising(problem, choice.knobs);
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const int splits = call.knob("splits");
    const kernels::QuantGemm kernel{.storage = projection.storage,
                                    .epilogue = epilogue_before_summing(projection, splits),
                                    .tensor_cores = on_tensor_cores(call.problem) ? 1 : 0,
                                    .in_bytes = in_bytes() ? 1 : 0,
                                    .tile_tokens = tile_tokens(call.problem),
                                    .warps = call.knob("warps"),
                                    .bands_per_warp = call.knob("bands_per_warp"),
                                    .stages = call.problem.target.has_async_copy() ? 2 : 1};
    const void* in = prepared(call, product_input(call, operands));
    multiply_in_splits(call, splits, [&](const kernels::Results& results) {
      call.queue.launch(
          kernel,
          {ceil_div(call.rows(), kernel.tile_tokens), ceil_div(bands_of(projection), kernel.tile_bands()),
           splits},
          {in, static_cast<const kernels::u8*>(operands.weight), slabs_across(projection), results});
    });
  }

 protected:
  [[nodiscard]] virtual bool in_bytes() const { return false; }
  [[nodiscard]] virtual const void* prepared(Call& /*call*/, const Half* in) const { return in; }
  [[nodiscard]] virtual bool on_tensor_cores(const Problem& problem) const {
    return problem.target.prefers_mma();
  }

 private:
  [[nodiscard]] int tile_tokens(const Problem& problem) const {
    const int tokens = power_of_two_from(problem.key.tokens);
    return on_tensor_cores(problem) ? std::clamp(tokens, 8, longest_tile)
                                    : std::min(tokens, in_bytes() ? 16 : 8);
  }

  [[nodiscard]] double warps_per_multiprocessor(const Problem& problem, int bands_per_warp,
                                                int splits) const {
    const double tiles = ceil_div(problem.key.tokens, tile_tokens(problem));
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
    return fit_if(has_slabs(problem) && target.has_dp4a() && problem.key.part.activation_bits == 8,
                  !target.has_wgmma() && (!target.prefers_mma() || problem.key.tokens > 1));
  }

  /// A knob with one value, so that every profile and report that shows the choice shows its cost.
  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    std::vector<Knob> knobs = TiledProjection::knobs(problem);
    knobs.push_back({activation_bits_knob, {8}, 8});
    return knobs;
  }

 private:
  [[nodiscard]] bool in_bytes() const override { return true; }
  [[nodiscard]] bool on_tensor_cores(const Problem& problem) const override {
    return TiledProjection::on_tensor_cores(problem) && problem.key.tokens > 1;
  }

  [[nodiscard]] const void* prepared(Call& call, const Half* in) const override {
    const int quarters = projection_of(call.problem).inputs / kernels::quarter_columns;
    auto* bytes = call.take<kernels::Int8Activations>(call.rows(), quarters);
    const kernels::QuantizeInt8 kernel{2 * quarters};
    call.queue.launch(kernel, {call.rows(), ceil_div(kernel.groups, kernel.threads() / 4)}, {in, bytes});
    return bytes;
  }
};

}  // namespace

VariantPointer few_rows_projection() { return std::make_unique<FewRowsProjection>(); }
VariantPointer slab_mma_projection() { return std::make_unique<SlabMmaProjection>(); }
VariantPointer integer_projection() { return std::make_unique<IntegerProjection>(); }

}  // namespace deltatune
