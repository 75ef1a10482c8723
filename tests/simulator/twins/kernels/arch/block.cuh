#pragma once

#include "tests/simulator/machine.hpp"

#define DT_DEVICE inline
#define DT_UNROLL
#define DT_LOOP

#define DT_ENTRY(Config, ...)                                                                         \
  extern "C" __attribute__((visibility("default"))) void Config(deltatune::simulator::Machine* on,    \
                                                                const void* params) {                 \
    constexpr deltatune::kernels::Config config{__VA_ARGS__};                                         \
    deltatune::kernels::machine = on;                                                                 \
    deltatune::kernels::run<config>(*static_cast<const deltatune::kernels::Config::Params*>(params)); \
  }

namespace deltatune::kernels {

/// Each compiled kernel has its own. As a thread_local in a loaded library it would crash LeakSanitizer.
inline simulator::Machine* machine = nullptr;

inline int thread_index() { return machine->place.thread; }
inline int lane_index() { return thread_index() % warp_size; }
inline int block_x() { return machine->place.block[0]; }
inline int block_y() { return machine->place.block[1]; }
inline int block_z() { return machine->place.block[2]; }
inline int blocks_in_x() { return machine->place.blocks[0]; }
inline int blocks_in_y() { return machine->place.blocks[1]; }
inline int blocks_in_z() { return machine->place.blocks[2]; }

inline void sync_block() { machine->sync_block(); }
inline void sync_warp() { machine->sync_warp(); }
inline void sync_team(int team, int threads) { machine->sync_team(team, threads); }

inline int warp_index() {
  sync_warp();
  return thread_index() / warp_size;
}

inline float shuffle(float value, int lane) { return machine->shuffle(value, lane); }
inline float shuffle_xor(float value, int mask) { return shuffle(value, lane_index() ^ mask); }
inline u32 vote(bool yes) { return machine->vote(yes); }
inline int lowest_bit(u32 bits) { return __builtin_ffs(static_cast<int>(bits)) - 1; }
inline int highest_bit(u64 bits) { return 63 - __builtin_clzll(bits); }

inline u32 fetch_add(u32* total, u32 value) { return (*total += value) - value; }
inline void atomic_add(u64* total, u64 value) { *total += value; }
inline void atomic_max(u64* best, u64 value) { *best = value > *best ? value : *best; }

template <class T>
T* shared_at(int offset) {
  return reinterpret_cast<T*>(machine->place.shared + offset);
}

inline u32 shared_address(const void* pointer) {
  return static_cast<const u8*>(pointer) - machine->place.shared;
}

inline void release_next_kernel() {}
inline void wait_for_previous_kernel() { machine->wait_for_previous_kernel(); }

inline void require_alignment(const void* pointer, u64 bytes) {
  if (reinterpret_cast<u64>(pointer) % bytes != 0) machine->fault("misaligned address");
}

}  // namespace deltatune::kernels
