#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

template <int columns>
struct Wgmma {
  template <bool b_is_k_by_n>
  static void issue(float* sums, u64 a, u64 b, bool add) {
    machine->wgmma(columns, sums, {nullptr, a}, b, b_is_k_by_n, add);
  }

  template <bool b_is_k_by_n>
  static void issue(float* sums, const u32* a, u64 b, bool add) {
    machine->wgmma(columns, sums, {a, 0}, b, b_is_k_by_n, add);
  }

  static void issue_e4m3(float* sums, u64 a, u64 b, bool add) {
    machine->wgmma_e4m3(columns, sums, a, b, add);
  }
};

inline void wgmma_fence() {}
inline void wgmma_commit() { machine->wgmma_commit(); }

template <int pending>
void wgmma_wait() {
  machine->wgmma_wait(pending);
}

inline void pin(float& /*value*/) {}
inline void pin(u32& /*value*/) {}
template <int kept = 40>
void give_up_registers() {}
template <int kept = 40>
void take_registers() {}

}  // namespace deltatune::kernels
