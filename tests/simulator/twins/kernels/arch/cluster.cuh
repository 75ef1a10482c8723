#pragma once

#include "kernels/arch/mail.cuh"
#include "kernels/arch/tma.cuh"

namespace deltatune::kernels {

inline void sync_cluster() {
  sync_block();
  const int meetings = machine->arrive_in_cluster();
  while (!machine->cluster_has_met(meetings)) let_other_blocks_run();
}

/// What lies at the same offset in another block's shared memory.
template <class T>
T* in_block(int block, T* own) {
  return reinterpret_cast<T*>(machine->block_of_cluster(block).place.shared + shared_address(own));
}

inline void store_in_block(int block, float* own, const Float4& x) {
  machine->check_store(own, sizeof x);
  __builtin_memcpy(in_block(block, own), &x, sizeof x);
}

inline void arrive_in_block(int block, Barrier& own) {
  machine->block_of_cluster(block).arrive(in_block(block, &own), 0);
}

template <int blocks>
void tma_multicast_bytes(void* shared, const void* global, int bytes, Barrier& landed) {
  require_alignment(shared, 16);
  require_alignment(global, 16);
  for (int block = 0; block < blocks; ++block) {
    machine->block_of_cluster(block).load_bytes(in_block(block, static_cast<u8*>(shared)), global, bytes,
                                                in_block(block, &landed));
  }
}

}  // namespace deltatune::kernels
