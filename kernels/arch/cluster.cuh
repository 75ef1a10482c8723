// Thread block clusters and distributed shared memory: sm_90 and later.
#pragma once

#include "kernels/arch/block.cuh"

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

}  // namespace deltatune::kernels
