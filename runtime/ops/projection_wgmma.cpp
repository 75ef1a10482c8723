#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "runtime/ops/projection.hpp"

namespace deltatune {
namespace {

constexpr std::array tile_heights{64, 128};
constexpr std::array tile_widths{64, 128, 192, 224, 256};

/// 192 registers a thread.
constexpr int most_columns_of_sums = 384;

constexpr int most_stages = 8;

/// With as many stages as fit.
kernels::TileProduct tile_product(const Problem& problem, int rows, int columns, int take_turns) {
  kernels::TileProduct kernel{projection_of(problem).epilogue, rows, columns, most_stages, take_turns};
  while (kernel.shared_bytes() > problem.target.shared_bytes) --kernel.stages;
  return kernel;
}

kernels::TileProduct tile_product(const Problem& problem, const Knobs& knobs) {
  return tile_product(problem, value_of(knobs, "tile_rows"), value_of(knobs, "tile_columns"),
                      value_of(knobs, "take_turns"));
}

/// Results leave in boxes of 64 columns, which may overlap unless they are added.
bool has_whole_boxes(const kernels::TileProduct& kernel) {
  return kernel.tile_outputs() >= 64 &&
         (kernel.epilogue != Epilogue::add_to_residual || kernel.tile_outputs() % 64 == 0);
}

int tile_count(const kernels::TileProduct& kernel, int rows, int outputs) {
  return ceil_div(rows, kernel.tile_rows) * ceil_div(outputs, kernel.tile_outputs());
}

/// A rough count of cycles, enough to tell which tiles leave much of the card idle. A step is bound by the
/// tensor cores or by what a multiprocessor can draw from L2. In turns, only the last epilogue takes time of
/// its own.
double estimated_cycles(const Problem& problem, const kernels::TileProduct& kernel, int tokens) {
  constexpr double sums_per_cycle = 32, cycles_per_row_loaded = 2.05, cycles_to_start_an_epilogue = 500;
  const Projection projection = projection_of(problem);
  const int waves =
      ceil_div(tile_count(kernel, tokens, projection.outputs), target_for(problem.target.sm).multiprocessors);
  const double multiplying = kernel.tile_rows * kernel.tile_columns / sums_per_cycle;
  const double loading = cycles_per_row_loaded * (kernel.tile_rows + kernel.tile_columns);
  const double epilogues = kernel.take_turns != 0 ? 2 : waves;
  return waves * ceil_div(projection.inputs, kernels::TileProduct::depth) * std::max(multiplying, loading) +
         epilogues * (multiplying + cycles_to_start_an_epilogue);
}

bool can_run(const kernels::TileProduct& kernel) {
  return has_whole_boxes(kernel) && kernel.bands() * kernel.tile_columns <= most_columns_of_sums;
}

kernels::TileProduct likeliest_tile(const Problem& problem) {
  kernels::TileProduct best{};
  double least = std::numeric_limits<double>::infinity();
  for (const int rows : tile_heights) {
    for (const int columns : tile_widths) {
      for (const int take_turns : {0, 1}) {
        const kernels::TileProduct kernel = tile_product(problem, rows, columns, take_turns);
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

class WgmmaProjection : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "wgmma"; }

  [[nodiscard]] Fit fit(const Problem& problem) const override {
    // It wins by the SwiGLU that it fuses, and beats cuBLASLt's first pick at a plain product on the shortest
    // and on long prompts. Adding to the residual, it wins only at some lengths, which the tuner finds.
    const int epilogue = projection_of(problem).epilogue;
    const int tokens = problem.key.tokens;
    return fit_if(
        problem.target.has_wgmma() && tokens > 1 && epilogue != Epilogue::logits,
        epilogue == Epilogue::swiglu || (epilogue == Epilogue::store && (tokens <= 128 || tokens > 2048)));
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const kernels::TileProduct likeliest = likeliest_tile(problem);
    return {{"tile_rows", {tile_heights.begin(), tile_heights.end()}, likeliest.tile_rows},
            {"tile_columns", {tile_widths.begin(), tile_widths.end()}, likeliest.tile_columns},
            {"take_turns", {0, 1}, likeliest.take_turns}};
  }

  [[nodiscard]] std::optional<std::string> conflict(const Problem& problem,
                                                    const Knobs& knobs) const override {
    const kernels::TileProduct kernel = tile_product(problem, knobs);
    if (can_run(kernel)) return std::nullopt;
    return fmt::format("{} cannot use tiles of {} by {} in this way", name_of(problem.key.operation),
                       kernel.tile_rows, kernel.tile_columns);
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const kernels::TileProduct kernel = tile_product(problem, knobs);
    const int tiles = tile_count(kernel, problem.key.tokens, projection_of(problem).outputs);
    return against_likeliest(problem, knobs) < 1.5 &&
           (kernel.take_turns == 0 || tiles > problem.target.multiprocessors);
  }

  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice, int measured) const override {
    const Knobs& knobs = choice.knobs;
    const kernels::TileProduct kernel = tile_product(problem, knobs);
    const double then = estimated_cycles(problem, kernel, measured);
    const double now = estimated_cycles(problem, kernel, problem.key.tokens);
    return now <= 1.04 * then * problem.key.tokens / measured ||
           (now <= then && against_likeliest(problem, knobs) < 1.04);
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const kernels::TileProduct kernel = tile_product(call.problem, call.choice.knobs);
    const int rows = call.rows();
    const int resident = call.problem.target.multiprocessors;
    const Half* in = product_input(call, operands);
    Queue& queue = call.queue;
    queue.launch(kernel, {std::min(resident, tile_count(kernel, rows, projection.outputs))},
                 {queue.map_tiles({in, rows, projection.inputs, projection.inputs, kernel.tile_rows}),
                  queue.map_tiles({operands.weight, projection.weight_rows(), projection.inputs,
                                   projection.inputs, kernel.tile_columns / 2}),
                  queue.map_tiles({operands.out, rows, projection.outputs, projection.out_stride, 16}), rows,
                  projection.outputs, projection.inputs});
  }

 private:
  static double against_likeliest(const Problem& problem, const Knobs& knobs) {
    const int tokens = problem.key.tokens;
    return estimated_cycles(problem, tile_product(problem, knobs), tokens) /
           estimated_cycles(problem, likeliest_tile(problem), tokens);
  }
};

}  // namespace

VariantPointer wgmma_projection() { return std::make_unique<WgmmaProjection>(); }

}  // namespace deltatune
