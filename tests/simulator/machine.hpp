// The instructions that the twins of kernels/arch/ pass on to the simulator. Like the kernels, this includes
// no standard header, which keeps their compile short.
#pragma once

#include "kernels/common/types.hpp"

namespace deltatune::simulator {

using kernels::Half;
using kernels::TensorMap;
using kernels::u32;
using kernels::u64;
using kernels::u8;

struct Place {
  int thread;
  int block[3];
  int blocks[3];
  u8* shared;
};

/// The A operand of a wgmma: registers, or else a descriptor.
struct WgmmaOperand {
  const u32* registers;
  u64 descriptor;
};

enum class BoxMove { load, store, add };

constexpr int dot_int8(u32 a, u32 b) {
  int sum = 0;
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<signed char>(a >> shift) * static_cast<signed char>(b >> shift);
  return sum;
}

/// Each call acts for the thread that is running.
class Machine {
 public:
  Place place{};
  const float* half_values = nullptr;  ///< The values of all 65,536 bit patterns.
  const float* f16_values = nullptr;

  virtual ~Machine() = default;

  [[noreturn]] virtual void fault(const char* reason) = 0;
  virtual u32 pack(float x, float y, bool f16) = 0;

  virtual void sync_block() = 0;
  virtual void sync_warp() = 0;
  virtual void sync_team(int team, int threads) = 0;
  virtual float shuffle(float value, int lane) = 0;
  virtual u32 vote(bool yes) = 0;

  virtual void let_other_blocks_run() = 0;
  virtual int arrive_in_cluster() = 0;  ///< Returns this thread's number of arrivals so far.
  virtual bool cluster_has_met(int times) = 0;
  virtual Machine& block_of_cluster(int block) = 0;

  virtual void wait_for_previous_kernel() = 0;
  virtual void check_store(const void* address, int bytes) = 0;

  virtual void copy_async(void* shared, const void* global) = 0;
  virtual void commit_copies() = 0;
  virtual void wait_for_copies(int pending) = 0;

  virtual void load_matrices(u32* pairs, const Half* row, bool transposed) = 0;
  virtual void store_matrices(Half* row, const u32* pairs, bool transposed) = 0;
  virtual void mma(float* sums, const u32* a, u32 b0, u32 b1, bool f16) = 0;
  virtual void mma_int8(int* sums, const u32* a, u32 b) = 0;
  virtual void mma_e4m3(float* sums, const u32* a, u32 b0, u32 b1) = 0;

  virtual void wgmma(int columns, float* sums, WgmmaOperand a, u64 b, bool b_is_k_by_n, bool add) = 0;
  virtual void wgmma_e4m3(int columns, float* sums, u64 a, u64 b, bool add) = 0;
  virtual void wgmma_commit() = 0;
  virtual void wgmma_wait(int pending) = 0;

  virtual void init_barrier(void* barrier, int arrivals) = 0;
  virtual void arrive(void* barrier, int expected_bytes) = 0;
  virtual void wait_for_phase(void* barrier, int phase) = 0;
  virtual void move_box(BoxMove move, Half* box, const TensorMap& map, int row, int column,
                        void* barrier) = 0;
  virtual void load_bytes(void* shared, const void* global, int bytes, void* barrier) = 0;
  virtual void wait_for_stores(int pending) = 0;
};

using Entry = void (*)(Machine* machine, const void* params);

}  // namespace deltatune::simulator
