#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

struct Barrier {
  u64 state;

  void init(int arrivals) { machine->init_barrier(this, arrivals); }
  void arrive() { machine->arrive(this, 0); }
  void arrive_expecting(int bytes) { machine->arrive(this, bytes); }

  /// Other blocks of the cluster may run meanwhile.
  void wait(int phase) {
    simulator::Machine* const own = machine;
    own->wait_for_phase(this, phase);
    machine = own;
  }
};

inline bool elected() {
  sync_warp();
  return lane_index() == 0;
}

inline void publish_barriers() {}
inline void publish_shared_writes() {}
inline void finish_shared_reads() {}
inline void acquire_map(const TensorMap& /*map*/) {}
inline void prefetch_map(const TensorMap& /*map*/) {}

inline void tma_load(Half* box, const TensorMap& map, int row, int column, Barrier& landed) {
  machine->move_box(simulator::BoxMove::load, box, map, row, column, &landed);
}

inline void tma_load_bytes(void* shared, const void* global, int bytes, Barrier& landed) {
  require_alignment(shared, 16);
  require_alignment(global, 16);
  machine->load_bytes(shared, global, bytes, &landed);
}

inline void tma_stream_bytes(void* shared, const void* global, int bytes, Barrier& landed) {
  tma_load_bytes(shared, global, bytes, landed);
}

template <bool add>
void tma_store(const TensorMap& map, int row, int column, const Half* box) {
  machine->move_box(add ? simulator::BoxMove::add : simulator::BoxMove::store, const_cast<Half*>(box), map,
                    row, column, nullptr);
}

template <int pending>
void wait_for_stores() {
  machine->wait_for_stores(pending);
}

}  // namespace deltatune::kernels
