// The experts as grouped GEMMs: the picks are sorted by expert and their rows gathered, each projection is
// one launch for all experts, and a last kernel takes each token's weighted sum.
#include <algorithm>
#include <cmath>

#include "runtime/ops/gemm/quant.hpp"
#include "runtime/ops/moe/moe.hpp"

namespace deltatune {
namespace {

/// One projection of a range of experts.
struct GroupedGemm {
  Projection projection;
  const kernels::u8* weight;
  const Half* in;
  void* out;
  kernels::Groups groups;
  int rows;        ///< Of `in` and `out`, padding included.
  int most_tiles;  ///< Of rows.
  int slots;

  [[nodiscard]] kernels::Results results() const {
    return {out, projection.out_stride, rows, projection.weight_rows()};
  }
  [[nodiscard]] kernels::GemmParams sizes() const { return {rows, projection.outputs, projection.inputs}; }
};

class GroupedExperts : public Variant {
 public:
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    return relative_cost(problem, value_of(knobs, "tile_tokens")) < 1.4;
  }

  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice,
                                  int /*measured*/) const override {
    return relative_cost(problem, value_of(choice.knobs, "tile_tokens")) < 1.2;
  }

  void launch(Call call) const override {
    RoutedCall routed(call);
    const int hidden = call.problem.shape.hidden;
    const int groups = routed.routing.groups();
    const int picks = call.rows() * routed.routing.picks();
    const int tile_tokens = call.knob("tile_tokens");
    const int rows = picks + std::min(groups, picks) * kernels::group_alignment;
    const int most_tiles = picks / tile_tokens + std::min(groups, picks);

    const kernels::SortedPicks sorted{routed.picks, call.take<int>(1, groups)};
    auto* tiles = call.take<kernels::RowTile>(1, most_tiles);
    int* first_tiles = call.take<int>(1, groups + 1);
    Half* gathered = call.take<Half>(rows, hidden);
    Half* activated = routed.take_activated(rows);
    // The results have the residual's type. Where that is the inputs' too, they take their place.
    const bool in_f32 = residual_type(call.problem.target) == DataType::f32;
    void* results = in_f32 ? static_cast<void*>(call.take<float>(rows, hidden)) : gathered;

    const Grid by_vector{call.rows(),
                         ceil_div(hidden / kernels::vector_size, kernels::GatherRows::threads())};
    static_assert(kernels::GatherRows::threads() == kernels::CombineRows::threads());
    call.queue.launch(kernels::SortPicks{groups}, {}, {sorted, picks, tile_tokens, tiles, first_tiles});
    call.queue.launch(kernels::GatherRows{hidden, routed.routing.picks()}, by_vector,
                      {sorted, routed.normed, gathered});
    for (int first = 0; first < groups; first += routed.capacity()) {
      const int end = std::min(first + routed.capacity(), groups);
      const kernels::Groups range{tiles, first_tiles + first, first_tiles + end, routed.slots()};
      routed.fetch(routed.picks, picks, first, end);
      routed.run_projections(
          gathered, activated, rows, results,
          [&](Projection projection, const kernels::u8* weight, const Half* in, void* out) {
            if (!projection.normed()) projection.epilogue = in_f32 ? Epilogue::logits : Epilogue::store;
            multiply(call, {projection, weight, in, out, range, rows, most_tiles, routed.capacity()});
          });
    }
    call.queue.launch(kernels::CombineRows{hidden, routed.routing.picks()}, by_vector,
                      {sorted, results, routed.operands.residual});
  }

 protected:
  static ExpertLayout layout_of(const Problem& problem) { return {problem.shape, problem.key.part}; }

  /// The heights of a tile that the kernels for all of an expert's matrices can take.
  [[nodiscard]] virtual std::vector<int> tile_heights(const ExpertLayout& layout) const = 0;
  virtual void multiply(Call& call, const GroupedGemm& gemm) const = 0;

  [[nodiscard]] Knob tile_tokens_knob(const Problem& problem) const {
    const std::vector<int> heights = tile_heights(layout_of(problem));
    return {"tile_tokens", heights,
            std::ranges::min(heights, {}, [&](int height) { return cost(problem, height); })};
  }

  static double tokens_per_expert(const Problem& problem) {
    return 1.0 * problem.key.tokens * problem.shape.experts_per_token / problem.shape.experts;
  }

 private:
  /// Of an expert with a standard deviation more tokens than the mean. Loading and dequantizing a tile's
  /// weights costs about as much as multiplying 64 tokens.
  static double cost(const Problem& problem, int tile_tokens) {
    const double mean = tokens_per_expert(problem);
    return std::ceil((mean + std::sqrt(mean)) / tile_tokens) * (64 + tile_tokens);
  }

  [[nodiscard]] double relative_cost(const Problem& problem, int tile_tokens) const {
    return cost(problem, tile_tokens) / cost(problem, tile_tokens_knob(problem).preferred);
  }
};

/// The kernels that take a tile in each block, with or without tensor cores.
class TiledExperts : public GroupedExperts {
 public:
  explicit TiledExperts(bool tensor_cores) : tensor_cores_(tensor_cores) {}

  [[nodiscard]] std::string_view name() const override { return tensor_cores_ ? "mma" : "scalar"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(
        problem.shape.experts > 0 && problem.key.tokens > 1 && problem.target.prefers_mma() == tensor_cores_,
        true);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const ExpertLayout layout = layout_of(problem);
    std::vector<Knob> knobs{tile_tokens_knob(problem)};
    if (layout.has(Storage::slabs)) {
      knobs.push_back({"warps", {4, 8}, knobs.front().preferred > 32 ? 8 : 4});
      knobs.push_back({"bands_per_warp", {1, 2}, 1});
    }
    if (layout.has(Storage::halves) && tensor_cores_) knobs.push_back({"tile_columns", {64, 128, 256}, 128});
    return knobs;
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    return (!problem.target.has_wgmma() || tokens_per_expert(problem) <= 32) &&
           GroupedExperts::promising(problem, knobs);
  }

 private:
  [[nodiscard]] std::vector<int> tile_heights(const ExpertLayout& layout) const override {
    if (!tensor_cores_ || layout.has(Storage::blocks)) return {kernels::GroupedScalar::tile_tokens};
    if (!layout.has(Storage::halves)) return {8, 16, 32, 64};
    return layout.has(Storage::slabs) ? std::vector{64} : std::vector{64, 128};
  }

  void multiply(Call& call, const GroupedGemm& gemm) const override {
    const Projection& projection = gemm.projection;
    const bool has_async_copy = call.problem.target.has_async_copy();
    if (projection.storage.layout == Storage::slabs) {
      const kernels::QuantGemm dense{.storage = projection.storage,
                                     .epilogue = projection.epilogue,
                                     .tensor_cores = tensor_cores_ ? 1 : 0,
                                     .tile_tokens = call.knob("tile_tokens"),
                                     .warps = call.knob("warps"),
                                     .bands_per_warp = call.knob("bands_per_warp"),
                                     .stages = has_async_copy ? 2 : 1};
      call.queue.launch(kernels::GroupedQuant{{dense}},
                        {gemm.most_tiles, ceil_div(bands_of(projection), dense.tile_bands())},
                        {{gemm.in, gemm.weight, slabs_across(projection), gemm.results()}, gemm.groups});
    } else if (projection.storage.layout == Storage::halves && tensor_cores_) {
      const kernels::GemmShape shape{projection.epilogue, std::max(64, call.knob("tile_tokens")),
                                     call.knob("tile_columns"), has_async_copy ? 2 : 1};
      call.queue.launch(kernels::GroupedMma{{{shape}}},
                        {gemm.most_tiles * ceil_div(projection.outputs, shape.tile_outputs())},
                        {{gemm.sizes(), gemm.in, reinterpret_cast<const Half*>(gemm.weight), gemm.out,
                          projection.out_stride},
                         gemm.groups});
    } else {
      using kernels::GroupedScalar;
      call.queue.launch(GroupedScalar{projection.storage, projection.epilogue, projection.inputs},
                        {gemm.most_tiles, ceil_div(projection.weight_rows(),
                                                   GroupedScalar::warps * GroupedScalar::rows_per_warp)},
                        {gemm.in, gemm.weight, gemm.results(), gemm.groups});
    }
  }

  bool tensor_cores_;
};

class WgmmaExperts : public GroupedExperts {
 public:
  [[nodiscard]] std::string_view name() const override { return "wgmma"; }

  /// Its tiles have 64 tokens or more, and those of `mma` over slabs as few as eight.
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    if (problem.shape.experts == 0 || !problem.target.has_wgmma()) return Fit::none;
    const ExpertLayout layout = layout_of(problem);
    return fit_if(problem.key.tokens > few_tokens && !layout.has(Storage::blocks),
                  layout.has(Storage::halves) || tokens_per_expert(problem) > 12);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    std::vector<Knob> knobs{tile_tokens_knob(problem)};
    if (layout_of(problem).has(Storage::halves)) knobs.push_back({"tile_columns", {128, 256}, 256});
    return knobs;
  }

 private:
  [[nodiscard]] std::vector<int> tile_heights(const ExpertLayout& layout) const override {
    return layout.has(Storage::halves) ? std::vector{64, 128} : std::vector{64, 80, 128, 192, 256};
  }

  void multiply(Call& call, const GroupedGemm& gemm) const override {
    const Projection& projection = gemm.projection;
    const Target& target = call.problem.target;
    const int tile_tokens = call.knob("tile_tokens");
    Queue& queue = call.queue;
    const kernels::TensorMap in =
        queue.map_tiles({gemm.in, gemm.rows, projection.inputs, projection.inputs, tile_tokens});
    if (projection.storage.layout == Storage::slabs) {
      kernels::QuantGemmWgmma dense{projection.storage, projection.epilogue, tile_tokens,
                                    kernels::QuantGemmWgmma::most_stages};
      while (dense.shared_bytes() > target.shared_bytes) --dense.stages;
      queue.launch(kernels::GroupedQuantWgmma{{dense}}, {target.multiprocessors},
                   {{in, gemm.weight, slabs_across(projection), 1, gemm.results()}, gemm.groups});
      return;
    }
    // A tile of 64 tokens occupies one warpgroup, so two take turns.
    const kernels::GemmWgmma dense = with_most_stages(
        {{projection.epilogue, tile_tokens, call.knob("tile_columns")}, tile_tokens == 64 ? 1 : 0}, target);
    kernels::Groups groups = gemm.groups;
    groups.slots.stride /= projection.storage.bytes(projection.inputs);
    const TiledMatrix weights{gemm.weight, (gemm.slots - 1) * groups.slots.stride + projection.weight_rows(),
                              projection.inputs, projection.inputs, dense.shape.tile_columns / 2};
    const TiledMatrix out{gemm.out, gemm.rows, projection.outputs, projection.out_stride,
                          kernels::group_alignment};
    // No weights can be requested early, as the first tile depends on the kernels before.
    queue.launch(kernels::GroupedWgmma{{dense}}, {target.multiprocessors},
                 {{in, queue.map_tiles(weights), queue.map_tiles(out), gemm.sizes(), true}, groups});
  }
};

}  // namespace

VariantPointer wgmma_experts() { return std::make_unique<WgmmaExperts>(); }
VariantPointer mma_experts() { return std::make_unique<TiledExperts>(true); }
VariantPointer scalar_experts() { return std::make_unique<TiledExperts>(false); }

}  // namespace deltatune
