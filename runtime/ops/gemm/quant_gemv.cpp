// The variant that runs kernels::QuantGemv.
#include <algorithm>

#include "runtime/ops/gemm/quant.hpp"
#include "runtime/support/rounding.hpp"

namespace deltatune {
namespace {

/// Warps per SM. Fewer leave memory bandwidth unused, and more leave a thread too few registers.
constexpr int fewest_warps = 8, most_warps = 24;

int warps_for(const Problem& problem, int slabs_per_warp) {
  return ceil_div(slabs_across(projection_of(problem)), slabs_per_warp);
}

/// The numbers of slabs that divide a band about evenly among a block's warps.
std::vector<int> even_shares(const Problem& problem) {
  const int across = slabs_across(projection_of(problem));
  std::vector<int> shares{1, 2, 3, 4, 6};
  std::erase_if(shares, [&](int share) {
    const int warps = warps_for(problem, share);
    return warps > most_warps || warps * share > across + across / 8 || share * problem.key.tokens > 8;
  });
  return shares;
}

/// Too many slabs at once spill registers. These numbers, and those below, come from what ptxas reports.
bool needs_rolled_loop(const Problem& problem, int slabs_per_warp) {
  const int sm = problem.target.sm;
  if (sm == 75 || sm == 120 || !format_of(problem).has_integer_codes()) return slabs_per_warp > 2;
  return slabs_per_warp > 4 && sm != 90;
}

int registers_per_slab_of_input(kernels::SlabFormat format, int slabs_per_warp, bool is_hopper) {
  if (!format.has_integer_codes() && slabs_per_warp > 2) return 8;  // In a rolled loop.
  if (format.group == 16) return !format.is_small() ? 21 : format.has_offset() ? 19 : 17;
  if (format.stored_bits == 8) return 17;
  if (!is_hopper) return 15;
  const bool has_f16_scales =
      format.scales == kernels::ScaleKind::f16 || format.scales == kernels::ScaleKind::f16_and_offset;
  return has_f16_scales || format.is_signed() ? 17 : 14;
}

/// Whether a thread's registers hold two slabs and its part of the input. Four schedulers divide the warps.
bool has_registers_for(const Problem& problem, int slabs_per_warp, int blocks) {
  constexpr int in_all = 65536;
  const bool is_hopper = problem.target.sm == 90;
  const int for_the_rest = is_hopper ? 32 : 72;
  const kernels::SlabFormat format = format_of(problem);
  const int further_tokens = problem.key.tokens - 1;
  const int per_slab = registers_per_slab_of_input(format, slabs_per_warp, is_hopper) +
                       further_tokens * (4 + format.groups_per_quarter());
  return 2 * format.lane_words() + per_slab * slabs_per_warp + for_the_rest + 8 * further_tokens <
         in_all / kernels::warp_size / round_up(blocks * warps_for(problem, slabs_per_warp), 4);
}

std::optional<int> least_share_without_spills(const Problem& problem) {
  for (const int share : even_shares(problem)) {
    if (has_registers_for(problem, share, 1)) return share;
  }
  return std::nullopt;
}

class OneRowProjection : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "one_row"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    const int tokens = problem.key.tokens;
    if (tokens > kernels::QuantGemv::most_tokens || tokens != power_of_two_from(tokens) ||
        !has_slabs(problem) || !problem.target.has_mma())
      return Fit::none;
    // With four tokens it is short of registers, and about as fast as `few_rows`, so the tuner decides.
    return fit_if(!even_shares(problem).empty(),
                  tokens <= 2 && problem.target.has_tensor_cores && least_share_without_spills(problem));
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const std::vector<int> shares = even_shares(problem);
    const int share = least_share_without_spills(problem).value_or(shares.back());
    const int blocks = has_registers_for(problem, share, 4)   ? 4
                       : has_registers_for(problem, share, 2) ? 2
                                                              : 1;
    // One small slab a warp is too few bytes in flight to fill the bus of a card with HBM.
    const bool looks_ahead =
        format_of(problem).is_small() && (problem.target.sm == 90 || problem.target.sm == 100);
    // Hopper spills with more than two slabs in groups of 16, unless it looks ahead.
    const bool would_spill = problem.target.sm == 90 && format_of(problem).group == 16 &&
                             least_share_without_spills(problem).value_or(0) > 2;
    return {{"slabs_per_warp", shares, share},
            {"blocks_per_sm", {1, 2, 4}, blocks},
            {"prefetch", {0, 1}, 1},
            {"lookahead", {0, 2}, looks_ahead || would_spill ? 2 : 0}};
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const int warps =
        warps_for(problem, value_of(knobs, "slabs_per_warp")) * value_of(knobs, "blocks_per_sm");
    // Looking ahead includes the first prefetch.
    return warps >= fewest_warps && warps <= most_warps &&
           (value_of(knobs, "lookahead") == 0 || value_of(knobs, "prefetch") == 1);
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const int blocks_per_sm = call.knob("blocks_per_sm");
    kernels::QuantGemv kernel{projection.storage,
                              projection.epilogue,
                              slabs_across(projection),
                              call.knob("slabs_per_warp"),
                              call.knob("prefetch"),
                              call.knob("lookahead"),
                              call.rows(),
                              needs_rolled_loop(call.problem, call.knob("slabs_per_warp")) ? 1 : 0};
    while (kernel.bands > 1 && blocks_per_sm * kernel.shared_bytes() > call.problem.target.shared_bytes)
      kernel.bands /= 2;
    const int bands = bands_of(projection);
    const int blocks =
        round_up(ceil_div(bands, kernel.bands), blocks_per_sm * call.problem.target.multiprocessors);
    call.queue.launch(kernel, {std::min(bands, blocks)},
                      {operands.in, operands.norm, static_cast<const kernels::u8*>(operands.weight),
                       results_of(operands, call.rows())});
  }
};

}  // namespace

VariantPointer one_row_projection() { return std::make_unique<OneRowProjection>(); }

}  // namespace deltatune
