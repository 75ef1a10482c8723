// Hashes a buffer and counts its values that are not finite, so that checking a result needs no copy of it.
// The hash is a sum of mixed words, so it does not depend on the grid.
#pragma once

#include "kernels/model/launch.hpp"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

template <Digest config>
DT_DEVICE void run(const Digest::Params& params) {
  auto* block_totals = shared_at<Digest::Totals>(0);
  if (thread_index() == 0) *block_totals = {};
  sync_block();
  wait_for_previous_kernel();
  release_next_kernel();

  Digest::Totals own{};
  for (i64 i = block_x() * config.threads() + thread_index(); i < params.count;
       i += i64{blocks_in_x()} * config.threads()) {
    const u32 word = params.words[i];
    const u64 mixed = (static_cast<u64>(i) << 32 | word) * 0x9e3779b97f4a7c15ULL;
    own.hash += (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ULL;
    const Float2 values = config.element_bytes == 2 ? unpack(word) : Float2{float_from_bits(word), 0};
    if (!is_finite(values.x) || !is_finite(values.y)) ++own.not_finite;
  }
  const auto add_to = [](Digest::Totals* totals, const Digest::Totals& part) {
    atomic_add(&totals->hash, part.hash);
    atomic_add(&totals->not_finite, part.not_finite);
  };
  add_to(block_totals, own);
  sync_block();
  if (thread_index() == 0) add_to(params.totals, *block_totals);
}

}  // namespace deltatune::kernels
