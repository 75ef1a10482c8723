// Thread and block indices, barriers, shuffles, atomics and programmatic dependent launch.
#pragma once

#include "kernels/common/types.hpp"

#define DT_DEVICE __device__ __forceinline__
#define DT_UNROLL _Pragma("unroll")
#define DT_LOOP _Pragma("unroll 1")

#if DT_SM >= 70
#define DT_GRID_CONSTANT __grid_constant__
#else
#define DT_GRID_CONSTANT
#endif

// A kernel is an overload of `run`, a template over the struct that holds its constants.
#define DT_ENTRY(Config, ...)                                                                     \
  constexpr deltatune::kernels::Config entry_config{__VA_ARGS__};                                 \
  extern "C" __global__ void __launch_bounds__(entry_config.threads(),                            \
                                               deltatune::kernels::resident_blocks(entry_config)) \
      Config(const DT_GRID_CONSTANT deltatune::kernels::Config::Params params) {                  \
    deltatune::kernels::run<entry_config>(params);                                                \
  }

namespace deltatune::kernels {

/// The minimum of resident blocks per SM for `__launch_bounds__`, which limits their registers.
template <class Config>
constexpr int resident_blocks(const Config& config) {
  if constexpr (requires { config.resident_blocks(); }) return config.resident_blocks();
  return 1;
}

DT_DEVICE int thread_index() { return threadIdx.x; }
DT_DEVICE int lane_index() { return threadIdx.x % warp_size; }
DT_DEVICE int block_x() { return blockIdx.x; }
DT_DEVICE int block_y() { return blockIdx.y; }
DT_DEVICE int block_z() { return blockIdx.z; }
DT_DEVICE int blocks_in_x() { return gridDim.x; }
DT_DEVICE int blocks_in_y() { return gridDim.y; }
DT_DEVICE int blocks_in_z() { return gridDim.z; }

/// The shuffle tells the compiler that the value is uniform, which keeps addresses in uniform registers.
DT_DEVICE int warp_index() { return __shfl_sync(~0U, threadIdx.x / warp_size, 0); }

DT_DEVICE void sync_block() { __syncthreads(); }
DT_DEVICE void sync_warp() { __syncwarp(); }

/// A named barrier for a team of whole warps. A block may have 15 teams.
DT_DEVICE void sync_team(int team, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(team + 1), "r"(threads) : "memory");
}

DT_DEVICE float shuffle(float value, int lane) { return __shfl_sync(~0U, value, lane); }
DT_DEVICE float shuffle_xor(float value, int mask) { return __shfl_xor_sync(~0U, value, mask); }

/// Warp ballot: one bit for each lane whose `yes` is true.
DT_DEVICE u32 vote(bool yes) { return __ballot_sync(~0U, yes); }
DT_DEVICE int lowest_bit(u32 bits) { return __ffs(bits) - 1; }
DT_DEVICE int highest_bit(u64 bits) { return 63 - __clzll(bits); }

/// Returns the old value.
DT_DEVICE u32 fetch_add(u32* total, u32 value) { return atomicAdd(total, value); }
DT_DEVICE void atomic_add(u64* total, u64 value) { atomicAdd(total, value); }
DT_DEVICE void atomic_max(u64* best, u64 value) { atomicMax(best, value); }

template <class T>
DT_DEVICE T* shared_at(int offset) {
  extern __shared__ __align__(1024) u8 shared_memory[];
  return reinterpret_cast<T*>(shared_memory + offset);
}

DT_DEVICE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

/// Programmatic dependent launch: lets the next kernel's blocks start and run up to their own wait.
DT_DEVICE void release_next_kernel() {
#if DT_SM >= 90
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Until this returns, a thread may read only what no kernel of the pass writes, and may write nothing.
DT_DEVICE void wait_for_previous_kernel() {
#if DT_SM >= 90
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace deltatune::kernels
