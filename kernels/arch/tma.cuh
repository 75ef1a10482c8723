// TMA (the tensor memory accelerator) and mbarriers: sm_90 and later.
#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

/// An mbarrier. A phase completes when the expected threads and the expected bytes have arrived.
struct Barrier {
  u64 state;

  DT_DEVICE void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                 : "memory");
  }

  DT_DEVICE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  DT_DEVICE void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes)
                 : "memory");
  }

  /// Waits for the end of a phase, counted from 0. Phase -1 has always ended.
  DT_DEVICE void wait(int phase) {
    asm volatile(
        "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
        "  @!ended bra again; }" ::"r"(shared_address(this)),
        "r"(phase & 1)
        : "memory");
  }
};

/// True in one lane of the warp. Unlike a test of the lane, it lets the compiler issue TMA without a loop.
DT_DEVICE bool elected() {
  u32 chosen;
  asm volatile("{ .reg .pred chosen; elect.sync _|chosen, 0xffffffff; selp.b32 %0, 1, 0, chosen; }"
               : "=r"(chosen));
  return chosen != 0;
}

/// Makes newly initialised mbarriers visible to TMA.
DT_DEVICE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

/// Makes this thread's writes to shared memory visible to TMA and to wgmma.
DT_DEVICE void publish_shared_writes() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// A consumer calls this before it releases a pipeline stage that it has loaded from. An mbarrier arrival
/// alone overtakes shared loads that queue behind global ones, and they would then read the stage's next
/// contents.
DT_DEVICE void finish_shared_reads() { publish_shared_writes(); }

/// TMA caches tensor maps by address, so one that the host rewrites in device memory needs this.
DT_DEVICE void acquire_map(const TensorMap& map) {
  asm volatile("fence.proxy.tensormap::generic.acquire.sys [%0], 128;" ::"l"(&map) : "memory");
}

DT_DEVICE void prefetch_map(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

// Loads target .shared::cta only. On sm_120 a load to .shared::cluster compiles to a system call, for which
// the driver reserves gigabytes of device memory.
DT_DEVICE void tma_load(Half* box, const TensorMap& map, int row, int column, Barrier& landed) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
      :
      : "r"(shared_address(box)), "l"(&map), "r"(column), "r"(row), "r"(shared_address(&landed))
      : "memory");
}

DT_DEVICE void tma_load_bytes(void* shared, const void* global, int bytes, Barrier& landed) {
  asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               :
               : "r"(shared_address(shared)), "l"(global), "r"(bytes), "r"(shared_address(&landed))
               : "memory");
}

/// With the L2 evict-first policy, for data that is read once.
DT_DEVICE void tma_stream_bytes(void* shared, const void* global, int bytes, Barrier& landed) {
  asm volatile(
      "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 1.0;"
      "  cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      "  [%0], [%1], %2, [%3], policy; }"
      :
      : "r"(shared_address(shared)), "l"(global), "r"(bytes), "r"(shared_address(&landed))
      : "memory");
}

/// Writes a box to global memory, or adds it to what is there.
template <bool add>
DT_DEVICE void tma_store(const TensorMap& map, int row, int column, const Half* box) {
#define DT_TMA_STORE(instruction)                                                                       \
  asm volatile(instruction ".bulk_group [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;" ::"l"(&map), \
               "r"(column), "r"(row), "r"(shared_address(box))                                          \
               : "memory")
  if constexpr (add) {
    DT_TMA_STORE("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add");
  } else {
    DT_TMA_STORE("cp.async.bulk.tensor.2d.global.shared::cta");
  }
#undef DT_TMA_STORE
}

/// Returns when all but this thread's `pending` newest stores have read their boxes.
template <int pending>
DT_DEVICE void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory");
}

}  // namespace deltatune::kernels
