// The experts' projections for a few tokens, straight from the picks. A block takes a band of 16 weight rows,
// and its warps divide the band's slabs. For the down projection those are the slabs of all the token's
// experts, so the block also takes their weighted sum, in a fixed order, and adds it to the residual.
// Grid: bands, picks of a token (one for the down projection), tokens.
#pragma once

#include "kernels/moe/warp_products.cuh"
#include "kernels/quant/epilogue.cuh"
#include "kernels/quant/input_fragments.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

template <ExpertGemv config>
DT_DEVICE const u8* slab_in(const u8* matrix, int band, int slab) {
  return matrix + (i64{band} * config.across() + slab) * config.storage.format().bytes();
}

/// A band's columns of one slab times the same columns of `in`. Each quad gets the sums of its two rows.
template <ExpertGemv config>
DT_DEVICE Float2 slab_products(const u8* matrix, int rows, int band, int slab, const Half* in) {
  constexpr Storage storage = config.storage;
  const int first = slab * slab_columns;
  in += first;
  if constexpr (storage.layout != Storage::slabs) {
    const float sum = warp_products<slab_rows, 1, slab_columns>(
        smaller(slab_columns, config.inputs - first),
        [&](int row, int column) {
          return weights_at<storage, config.epilogue, config.inputs>(matrix, rows, band * slab_rows + row,
                                                                     first + column);
        },
        [&](int, int column) { return load(in + column); });
    return {shuffle(sum, 2 * quad_index()), shuffle(sum, 2 * quad_index() + 1)};
  } else {
    using Weights = Slab<storage, config.tensor_cores != 0 ? Share::fragments : Share::columns>;
    const Weights weights = Weights::at(slab_in<config>(matrix, band, slab));
    Float2 sums{};
    if constexpr (config.tensor_cores != 0) {
      Float2 x[4];
      DT_UNROLL
      for (int pair = 0; pair < 4; ++pair) x[pair] = load_two(in + RowFragment<storage>::column(pair));
      RowFragment<storage> fragment;
      fragment.set(x);
      RowSums<1> products{};
      fragment.add_products(products, weights);
      sums = products.of_token[0];
    } else {
      DT_UNROLL
      for (int column = 0; column < quarter_columns; column += vector_size) {
        const Vector x = load(in + member_index() * quarter_columns + column);
        sums = sums + Float2{dot(weights.weights(0, column), x), dot(weights.weights(1, column), x)};
      }
    }
    return {sum_lanes<4>(sums.x), sum_lanes<4>(sums.y)};
  }
}

template <ExpertGemv config>
DT_DEVICE void run(const ExpertGemv::Params& params) {
  constexpr int pairs = slab_rows / 2;
  const int warp = warp_index();
  const int token = block_z();
  const int first_pick = token * config.picks + block_y();
  const auto pick_of = [&](int index) {
    return first_pick + (config.sums_picks() ? index / config.across() : 0);
  };
  const auto matrix_of = [&](int index) {
    return params.weight + params.slots.offset_of(params.picks[pick_of(index)].expert);
  };
  if constexpr (config.tensor_cores != 0) load_codebook<config.storage, config.threads()>();
  wait_for_previous_kernel();
  release_next_kernel();

  Float2 sums{};
  DT_LOOP
  for (int index = warp; index < config.slabs_per_block(); index += config.warps) {
    if constexpr (config.storage.layout == Storage::slabs && config.slabs_per_block() > config.warps) {
      if (const int next = index + config.warps; next < config.slabs_per_block())
        prefetch<config.storage.format().bytes()>(
            slab_in<config>(matrix_of(next), block_x(), next % config.across()));
    }
    const Half* in = params.in + i64{config.sums_picks() ? pick_of(index) : token} * config.inputs;
    const float weight = config.sums_picks() ? params.picks[pick_of(index)].weight : 1.0F;
    sums = sums + slab_products<config>(matrix_of(index), params.results.rows, block_x(),
                                        index % config.across(), in) *
                      weight;
  }
  auto* of_warps = shared_at<Float2>(config.sums_offset());
  if (member_index() == 0) of_warps[warp * pairs + quad_index()] = sums;
  sync_block();
  if (thread_index() >= pairs) return;

  sums = {};
  DT_UNROLL
  for (int each = 0; each < config.warps; ++each) sums = sums + of_warps[each * pairs + thread_index()];
  write_result<config.epilogue>(
      params.results,
      {.token = config.sums_picks() ? token : first_pick, .row = block_x() * slab_rows + 2 * thread_index()},
      sums);
}

}  // namespace deltatune::kernels
