// The chunked form with the state in registers and the sequence in segments: on mma.sync, or on wgmma.
#include <fmt/core.h>

#include <algorithm>

#include "runtime/ops/deltanet/deltanet.hpp"

namespace deltatune {
namespace {

constexpr std::array segment_counts{1, 2, 3, 4, 6, 8, 12, 16};
static_assert(segment_counts.back() <= kernels::Segments::most);

struct Spread {
  int j_splits;
  int segments;
};

/// Aims at one wave of blocks. J-splits cost nothing but stop at two; segments need a prompt long enough to
/// repay Summarise. The kernels depend on the generation and not the card, so that a prebuilt bundle has
/// them.
Spread preferred_spread(const Problem& problem) {
  const int heads = problem.key.sequences * problem.shape.value_heads;
  const int typical_room = target_for(problem.target.sm).multiprocessors / heads;
  if (typical_room < 2) return {1, 1};
  const int tokens = problem.key.tokens;
  const int j_splits = tokens < 3072 ? 2 : 1;
  if (problem.key.sequences > 1) return {2, 1};
  if (tokens < 1536 || typical_room < 2 * j_splits) return {j_splits, 1};
  const int room = std::clamp(problem.target.multiprocessors / (heads * j_splits), 2, 8);
  return {j_splits, *(std::upper_bound(segment_counts.begin(), segment_counts.end(), room) - 1)};
}

class RegisterDeltaNet : public Variant {
 public:
  explicit RegisterDeltaNet(bool wgmma) : wgmma_(wgmma) {}

  [[nodiscard]] std::string_view name() const override { return wgmma_ ? "wgmma" : "mma"; }

  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(wgmma_ ? problem.target.has_wgmma() : problem.target.has_mma(),
                  problem.target.has_tensor_cores);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const Target& target = problem.target;
    const int chunk = target.shared_bytes > 160 * 1024 ? 64 : 32;
    const Spread spread = preferred_spread(problem);
    return {{"chunk", wgmma_ ? std::vector{64} : std::vector{32, 64}, chunk},
            {"j_splits", {1, 2}, spread.j_splits},
            {"segments", {segment_counts.begin(), segment_counts.end()}, spread.segments},
            {"stages", !target.has_async_copy() ? std::vector{1} : std::vector{2, 3},
             target.has_async_copy() ? 2 : 1},
            {"warps", wgmma_ ? std::vector{4, 8} : std::vector{2, 4, 8},
             chunk == 64 && problem.key.tokens * problem.key.sequences < 1024 ? 8 : 4}};
  }

  [[nodiscard]] std::optional<std::string> conflict(const Problem& problem,
                                                    const Knobs& knobs) const override {
    if (problem.key.sequences > 1 && value_of(knobs, "segments") > 1) return "only one sequence has segments";
    const int bands = value_of(knobs, "chunk") / 16;
    const int warps = value_of(knobs, "warps");
    if (warps == bands || warps == 2 * bands) return std::nullopt;
    return fmt::format("chunks of {} take {} or {} warps", 16 * bands, bands, 2 * bands);
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const int segments = value_of(knobs, "segments");
    const int blocks = problem.shape.value_heads * value_of(knobs, "j_splits") * segments;
    const int processors = problem.target.multiprocessors;
    if (segments == 1) return problem.key.tokens > 1;
    return problem.key.tokens >= 128 * segments && 2 * blocks > processors && blocks <= 2 * processors;
  }

  void launch(Call call) const override {
    const kernels::DeltaHeads heads = delta_heads(call.problem.shape);
    const int chunk = call.knob("chunk");
    const int chunks = ceil_div(call.rows(), chunk);
    kernels::ScanParams params{.mixer = convolve(call),
                               .records = take_chunk_records(call, chunk),
                               .segments = {call.knob("segments")}};
    if (wgmma_) {
      const std::int64_t rows = std::int64_t{call.sequences()} * params.mixer.sequence_rows;
      const int width = 2 * chunk;
      params.normalised =
          call.queue.map_tiles({params.mixer.normalised, rows, heads.channels(), heads.channels(), chunk});
      params.mixing = call.queue.map_tiles({params.records.mixing, rows * heads.values, width, width, chunk});
    }
    call.queue.launch(kernels::Solve{heads, chunk, call.knob("warps")},
                      {heads.values, chunks, call.sequences()}, {params.mixer, params.records});

    const kernels::Scan scan{{heads, chunk, call.knob("j_splits"), call.knob("stages"), wgmma_ ? 1 : 0, 1}};
    if (params.segments.count > 1) find_start_states(call, scan.shape, params);
    call.queue.launch(scan, {scan.shape.j_splits, heads.values, params.segments.count * call.sequences()},
                      params);
    if (!scan.applies_gated_norm()) apply_gated_norm(call, params.mixer);
  }

 private:
  static void find_start_states(Call& call, kernels::ScanShape shape, kernels::ScanParams& params) {
    kernels::Segments& segments = params.segments;
    const int slots = segments.count * shape.heads.values;
    segments.starts = call.take<float>(slots, kernels::state_size);
    segments.transitions = call.take<Half>(slots, kernels::state_size);
    segments.remembers = call.take<int>(slots, 1);

    // The few heads with slow decay set the time, so each is split over as many blocks as possible.
    shape.j_splits = 2;
    shape.stages = call.problem.target.has_async_copy() ? 3 : 1;
    shape.outputs = 0;
    call.queue.launch(kernels::Summarise{shape},
                      {shape.j_splits, shape.heads.values, 2 * (segments.count - 1)}, params);
    call.queue.launch(kernels::Chain{shape.heads},
                      {kernels::delta_dim / kernels::Chain::rows, shape.heads.values},
                      {params.mixer, segments, shape.chunk});
  }

  bool wgmma_;
};

}  // namespace

VariantPointer mma_deltanet() { return std::make_unique<RegisterDeltaNet>(false); }
VariantPointer wgmma_deltanet() { return std::make_unique<RegisterDeltaNet>(true); }

}  // namespace deltatune
