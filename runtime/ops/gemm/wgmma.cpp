#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "runtime/ops/gemm/projection.hpp"

namespace deltatune {
namespace {

constexpr std::array tile_heights{64, 128};
constexpr std::array tile_widths{64, 128, 192, 224, 256};

/// 192 accumulator registers per thread.
constexpr int most_columns_of_sums = 384;

constexpr int most_stages = 8;

/// With more tokens, split-K's partial sums cost more than idle SMs do, and a norm fused into every tile
/// costs more than one norm kernel.
constexpr int most_tokens_to_split = 256;
constexpr int most_tokens_to_norm = 2048;

constexpr int most_splits = 4;

/// Ping-pong (`take_turns`) is for blocks with many tiles, and so rules out split-K.
int input_splits(const Knobs& knobs) {
  return value_of(knobs, "take_turns") != 0 ? 1 : value_of(knobs, "input_splits", 1);
}

/// A cluster must lie within one GPC, which leaves some SMs of each unused.
int room_for_clusters(const Target& target) { return target.multiprocessors * 9 / 10; }

kernels::GemmWgmma wgmma_kernel_for(const Problem& problem, const Knobs& knobs) {
  const Projection projection = projection_of(problem);
  return with_most_stages({{.epilogue = projection.epilogue,
                            .tile_rows = value_of(knobs, "tile_rows"),
                            .tile_columns = value_of(knobs, "tile_columns"),
                            .normed_inputs = normed_inputs(projection, knobs)},
                           value_of(knobs, "take_turns"),
                           input_splits(knobs)},
                          problem.target);
}

/// A rough count of cycles, enough to tell which tiles leave much of the card idle. A K step is bound by the
/// tensor cores or by what an SM can load from L2. With ping-pong, only the last epilogue takes time of its
/// own.
double estimated_cycles(const Problem& problem, const kernels::GemmWgmma& kernel, int tokens) {
  constexpr double sums_per_cycle = 32, cycles_per_row_loaded = 2.05, cycles_to_start_an_epilogue = 500;
  const Projection projection = projection_of(problem);
  const int waves = ceil_div(tile_count(kernel.shape, tokens, projection.outputs),
                             target_for(problem.target.sm).multiprocessors);
  const double multiplying = kernel.shape.tile_rows * kernel.shape.tile_columns / sums_per_cycle;
  const double loading = cycles_per_row_loaded * (kernel.shape.tile_rows + kernel.shape.tile_columns);
  const double epilogues = kernel.take_turns != 0 ? 2 : waves;
  return waves * ceil_div(projection.inputs, kernels::GemmShape::depth) * std::max(multiplying, loading) +
         epilogues * (multiplying + cycles_to_start_an_epilogue);
}

/// Results are stored in TMA boxes of 64 columns, which may overlap unless they are added to the residual.
bool can_run(const kernels::GemmWgmma& kernel) {
  const kernels::GemmShape& shape = kernel.shape;
  if (shape.epilogue == Epilogue::add_to_residual && shape.tile_outputs() % 64 != 0) return false;
  return shape.tile_outputs() >= 64 && kernel.bands() * shape.tile_columns <= most_columns_of_sums &&
         (kernel.bands() == 1 || !shape.norms());
}

kernels::GemmWgmma likeliest_tile(const Problem& problem) {
  kernels::GemmWgmma best{};
  double least = std::numeric_limits<double>::infinity();
  for (const int rows : tile_heights) {
    for (const int columns : tile_widths) {
      for (const int take_turns : {0, 1}) {
        const kernels::GemmWgmma kernel{{projection_of(problem).epilogue, rows, columns}, take_turns};
        if (const double cycles = estimated_cycles(problem, kernel, problem.key.tokens);
            can_run(kernel) && cycles < least) {
          least = cycles;
          best = kernel;
        }
      }
    }
  }
  return best;
}

/// Where even the smallest tiles leave most of the card idle, use split-K.
kernels::GemmWgmma preferred_tile(const Problem& problem) {
  constexpr int fewest_steps = 4;
  const Projection projection = projection_of(problem);
  kernels::GemmWgmma smallest{{projection.epilogue, tile_heights.front(), tile_widths.front()}};
  const int tiles = tile_count(smallest.shape, problem.key.tokens, projection.outputs);
  smallest.splits = std::min({most_splits, room_for_clusters(target_for(problem.target.sm)) / tiles,
                              projection.inputs / kernels::GemmShape::depth / fewest_steps});
  return !projection.normed() && smallest.splits > 1 ? smallest : likeliest_tile(problem);
}

class WgmmaProjection : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "wgmma"; }

  [[nodiscard]] Fit fit(const Problem& problem) const override {
    // It wins by the SwiGLU that it fuses, and beats cuBLASLt's first pick at a plain GEMM on the shortest
    // and on long prompts. Adding to the residual, it wins with split-K, and at some lengths that the tuner
    // finds.
    const int epilogue = projection_of(problem).epilogue;
    const int tokens = problem.key.tokens;
    return fit_if(problem.target.has_wgmma() && tokens > 1 && epilogue != Epilogue::logits,
                  epilogue == Epilogue::swiglu || preferred_tile(problem).splits > 1 ||
                      (epilogue == Epilogue::store && (tokens <= 128 || tokens > 2048)));
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const kernels::GemmWgmma likeliest = preferred_tile(problem);
    const bool is_normed = projection_of(problem).normed();
    return {{"tile_rows", {tile_heights.begin(), tile_heights.end()}, likeliest.shape.tile_rows},
            {"tile_columns", {tile_widths.begin(), tile_widths.end()}, likeliest.shape.tile_columns},
            {"take_turns", {0, 1}, likeliest.take_turns},
            is_normed ? Knob{"norm_inside", {0, 1}, 0}
                      : Knob{"input_splits", {1, 2, 3, most_splits}, likeliest.splits}};
  }

  [[nodiscard]] std::optional<std::string> conflict(const Problem& problem,
                                                    const Knobs& knobs) const override {
    const kernels::GemmWgmma kernel = wgmma_kernel_for(problem, knobs);
    if (input_splits(knobs) > ceil_div(projection_of(problem).inputs, kernels::GemmShape::depth))
      return "there are more splits than inputs for them";
    if (can_run(kernel)) return std::nullopt;
    return fmt::format("{} cannot use tiles of {} by {} in this way", name_of(problem.key.operation),
                       kernel.shape.tile_rows, kernel.shape.tile_columns);
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const kernels::GemmWgmma kernel = wgmma_kernel_for(problem, knobs);
    const int tiles = tile_count(kernel.shape, problem.key.tokens, projection_of(problem).outputs);
    const int processors = problem.target.multiprocessors;
    if (value_of(knobs, "input_splits", 1) > 1)
      return kernel.splits > 1 && problem.key.tokens <= most_tokens_to_split &&
             clusters_fit(problem, kernel) && 4 * tiles * kernel.splits > processors;
    if (kernel.shape.norms() && problem.key.tokens > most_tokens_to_norm) return false;
    return against_likeliest(problem, knobs) < 1.5 &&
           (kernel.take_turns == 0 || tiles > problem.target.multiprocessors);
  }

  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice, int measured) const override {
    const Knobs& knobs = choice.knobs;
    const kernels::GemmWgmma kernel = wgmma_kernel_for(problem, knobs);
    if (kernel.splits > 1) return clusters_fit(problem, kernel);
    const double then = estimated_cycles(problem, kernel, measured);
    const double now = estimated_cycles(problem, kernel, problem.key.tokens);
    return now <= 1.04 * then * problem.key.tokens / measured ||
           (now <= then && against_likeliest(problem, knobs) < 1.04);
  }

  void launch(Call call) const override {
    launch_gemm_wgmma(call, wgmma_kernel_for(call.problem, call.choice.knobs),
                      std::get<ProjectionOperands>(call.operands));
  }

 private:
  static bool clusters_fit(const Problem& problem, const kernels::GemmWgmma& kernel) {
    return tile_count(kernel.shape, problem.key.tokens, projection_of(problem).outputs) * kernel.splits <=
           room_for_clusters(problem.target);
  }

  static double against_likeliest(const Problem& problem, const Knobs& knobs) {
    const int tokens = problem.key.tokens;
    return estimated_cycles(problem, wgmma_kernel_for(problem, knobs), tokens) /
           estimated_cycles(problem, likeliest_tile(problem), tokens);
  }
};

}  // namespace

kernels::GemmWgmma with_most_stages(kernels::GemmWgmma kernel, const Target& target) {
  kernel.shape.stages = most_stages;
  while (kernel.shared_bytes() > target.shared_bytes) --kernel.shape.stages;
  return kernel;
}

void launch_gemm_wgmma(Call& call, const kernels::GemmWgmma& kernel, const ProjectionOperands& operands) {
  const Projection& projection = operands.projection;
  const kernels::GemmShape& shape = kernel.shape;
  const int rows = call.rows();
  const int tiles = tile_count(shape, rows, projection.outputs);
  const int resident = call.problem.target.multiprocessors;
  const Half* in = product_input(call, operands, shape.norms());
  Queue& queue = call.queue;
  queue.launch(kernel, {kernel.splits > 1 ? tiles : std::min(resident, tiles), kernel.splits},
               {queue.map_tiles({in, rows, projection.inputs, projection.inputs, shape.tile_rows}),
                queue.map_tiles({operands.weight, projection.weight_rows(), projection.inputs,
                                 projection.inputs, shape.tile_columns / 2}),
                queue.map_tiles({operands.out, rows, projection.outputs, projection.out_stride, 16}),
                product_params(call, operands), operands.weight_is_scratch});
}

VariantPointer wgmma_projection() { return std::make_unique<WgmmaProjection>(); }

}  // namespace deltatune
