// Projected rows to packed queries and cache rows: RMS norm and RoPE for q and k, a copy for v. Without a
// buffer for queries, only the cache is written. A warp takes one token's KV head and the query heads that go
// with it.
#pragma once

#include "kernels/attention/paged_head.cuh"
#include "kernels/attention/rope.cuh"

namespace deltatune::kernels {

template <QkNormRope config>
DT_DEVICE void run(const AttentionMixer& mixer) {
  constexpr AttentionHeads heads = config.heads;
  using Row = CacheRow<heads.kv_bits>;
  const int task = block_x() * QkNormRope::warps + warp_index();
  const int token = task / heads.kv;
  const int channel = lane_index() * vector_size;
  const Rows<heads> rows{mixer, task % heads.kv};
  const Rope<config.rotary_dim> rope(mixer.weights.turns_per_position, rows.position + token);
  // A warp that only pads the launch must not look past the page table.
  const KeyBlock cached = rows.key_block(rows.position + (token * heads.group() < rows.count ? token : 0), 1);
  Half* key = PagedHead(rows).keys(cached);
  Half* value = PagedHead(rows).values(cached);
  wait_for_previous_kernel();
  release_next_kernel();
  if (token * heads.group() >= rows.count) return;

  const Half* projected = mixer.projected + i64{rows.first_token + token} * heads.projected_width() + channel;
  const Packed k = load_packed(projected + heads.k(rows.kv_head));
  const Packed v = load_packed(projected + heads.v(rows.kv_head));
  Packed q[heads.group()] = {};
  DT_UNROLL
  for (int member = 0; member < heads.group(); ++member) {
    if (mixer.queries != nullptr) q[member] = load_packed(projected + heads.q(rows.head(member)));
  }

  const auto normed = [&](const Packed& packed, const float* weight) {
    return head_norm(packed, load(weight + channel), mixer.weights.epsilon);
  };
  Row::write(key, channel, Row::encode(rope(normed(k, mixer.weights.key_norm))));
  Row::write(value, channel, Row::encode(v));
  if (mixer.queries == nullptr) return;
  DT_UNROLL
  for (int member = 0; member < heads.group(); ++member) {
    store(rows.query(token * heads.group() + member) + channel,
          rope(normed(q[member], mixer.weights.query_norm)));
  }
}

}  // namespace deltatune::kernels
