// Thread block clusters and distributed shared memory: sm_90 and later.
#pragma once

#include "kernels/arch/tma.cuh"

namespace deltatune::kernels {

/// A barrier for all threads of the cluster that have not exited. It also makes their writes visible.
DT_DEVICE void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

/// Stores to the shared memory of the cluster's block `block`, at the offset that `own` has in this one's.
DT_DEVICE void store_in_block(int block, float* own, const Float4& x) {
  asm volatile(
      "{ .reg .b32 at; mapa.shared::cluster.u32 at, %0, %1; st.shared::cluster.v4.f32 [at], {%2, %3, %4, "
      "%5}; }" ::"r"(shared_address(own)),
      "r"(block), "f"(x.values[0]), "f"(x.values[1]), "f"(x.values[2]), "f"(x.values[3])
      : "memory");
}

/// Likewise arrives at an mbarrier of that block.
DT_DEVICE void arrive_in_block(int block, Barrier& own) {
  asm volatile(
      "{ .reg .b32 at; mapa.shared::cluster.u32 at, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [at]; }"
      :
      : "r"(shared_address(&own)), "r"(block)
      : "memory");
}

/// `tma_load_bytes` into each of the cluster's `blocks`. The bytes and the mbarrier have the same offsets in
/// all.
template <int blocks>
DT_DEVICE void tma_multicast_bytes(void* shared, const void* global, int bytes, Barrier& landed) {
  if constexpr (blocks == 1) {
    tma_load_bytes(shared, global, bytes, landed);
  } else {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1], %2, [%3], %4;"
        :
        : "r"(shared_address(shared)), "l"(global), "r"(bytes), "r"(shared_address(&landed)),
          "h"(u16{(1 << blocks) - 1})
        : "memory");
  }
}

}  // namespace deltatune::kernels
