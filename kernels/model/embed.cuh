// Embedding lookup: initialises the residual from each token's row of the table. A block takes a row.
#pragma once

#include "kernels/model/launch.hpp"
#include "kernels/quant/slab.cuh"
#include "kernels/quant/stored_rows.cuh"

namespace deltatune::kernels {

/// Of the slabs that hold the row, only the quad that has it stores anything.
template <Embed config>
DT_DEVICE void embed_from_slabs(const u8* table, int id, Residual* out) {
  constexpr int across = config.width / slab_columns;
  for (int index = warp_index(); index < across; index += config.threads() / warp_size) {
    if (quad_index() != id % slab_rows / 2) continue;
    const auto slab = Slab<config.storage, Share::columns>::at(
        table + (i64{id / slab_rows} * across + index) * config.storage.format().bytes());
    DT_UNROLL
    for (int column = 0; column < quarter_columns; column += vector_size) {
      store(out + index * slab_columns + member_index() * quarter_columns + column,
            id % 2 == 0 ? slab.weights(0, column) : slab.weights(1, column));
    }
  }
}

template <Embed config>
DT_DEVICE void run(const Embed::Params& params) {
  const i64 row = block_x();
  Residual* out = static_cast<Residual*>(params.residual) + row * config.width;
  wait_for_previous_kernel();
  release_next_kernel();
  const int id = params.ids[row];  // The kernel before may have drafted it.
  if constexpr (config.storage.layout == Storage::slabs) {
    embed_from_slabs<config>(static_cast<const u8*>(params.table), id, out);
  } else {
    for_each_vector<1, config.width, config.threads()>([&](int, int column) {
      store(out + column,
            widen(fetch_weights<config.storage>(params.table, i64{id} * config.width + column)));
    });
  }
}

}  // namespace deltatune::kernels
