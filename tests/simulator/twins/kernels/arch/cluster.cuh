#pragma once

#include "kernels/arch/mail.cuh"

namespace deltatune::kernels {

inline void sync_cluster() {
  sync_block();
  const int meetings = machine->arrive_in_cluster();
  while (!machine->cluster_has_met(meetings)) let_other_blocks_run();
}

inline void store_in_block(int block, float* own, const Float4& x) {
  machine->check_store(own, sizeof x);
  __builtin_memcpy(machine->shared_memory_of(block) + shared_address(own), &x, sizeof x);
}

}  // namespace deltatune::kernels
