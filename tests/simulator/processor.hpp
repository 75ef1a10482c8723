#pragma once

#include <deque>
#include <map>

#include "tests/simulator/scheduler.hpp"

namespace deltatune::simulator {

/// A simulated SM. Asynchronous work (cp.async, TMA, wgmma) completes as late as it may, and its destination
/// is poisoned as early as it may change, so that a missing wait shows either way.
class Processor final : public Machine {
 public:
  explicit Processor(DataType half_type);

  void launch(const KernelSpec& kernel, Entry entry, Grid grid, const void* params);

  [[noreturn]] void fault(const char* reason) override { Scheduler::fail(reason); }
  u32 pack(float x, float y, bool f16) override;

  void sync_block() override { scheduler_.sync_block(); }
  void sync_warp() override;
  void sync_team(int team, int threads) override { scheduler_.sync_team(team, threads); }
  float shuffle(float value, int lane) override;
  u32 vote(bool yes) override;

  void let_other_blocks_run() override { scheduler_.wait_for_change(turns_); }
  int arrive_in_cluster() override { return cluster_arrivals_ = ++threads_[place.thread].cluster_arrivals; }
  bool cluster_has_met(int times) override;
  Machine& block_of_cluster(int block) override;

  void wait_for_previous_kernel() override { threads_[place.thread].waited = true; }
  void check_store(const void* address, int bytes) override;

  void copy_async(void* shared, const void* global) override;
  void commit_copies() override { threads_[place.thread].copies.commit(); }
  void wait_for_copies(int pending) override { threads_[place.thread].copies.finish(pending); }

  void load_matrices(u32* pairs, const Half* row, bool transposed) override;
  void store_matrices(Half* row, const u32* pairs, bool transposed) override;
  void mma(float* sums, const u32* a, u32 b0, u32 b1, bool f16) override;
  void mma_int8(int* sums, const u32* a, u32 b) override;
  void mma_e4m3(float* sums, const u32* a, u32 b0, u32 b1) override;

  void wgmma(int columns, float* sums, WgmmaOperand a, u64 b, bool b_is_k_by_n, bool add) override;
  void wgmma_e4m3(int columns, float* sums, u64 a, u64 b, bool add) override;
  void wgmma_commit() override;
  void wgmma_wait(int pending) override;

  void init_barrier(void* barrier, int arrivals) override { barriers_[barrier] = {arrivals, arrivals}; }
  void arrive(void* barrier, int expected_bytes) override;
  void wait_for_phase(void* barrier, int phase) override;
  void move_box(BoxMove move, Half* box, const TensorMap& map, int row, int column, void* barrier) override;
  void load_bytes(void* shared, const void* global, int bytes, void* barrier) override;
  void wait_for_stores(int pending) override { threads_[place.thread].stores.finish(pending); }

 private:
  using Work = std::function<void()>;

  /// Asynchronous work with commit groups, as in cp.async.commit_group and wait_group.
  struct Groups {
    std::vector<Work> open;
    std::vector<std::vector<Work>> committed;

    void commit() { committed.push_back(std::exchange(open, {})); }
    void finish(std::size_t pending);
    [[nodiscard]] bool idle() const;
  };

  struct ThreadState {
    bool waited = false;
    int cluster_arrivals = 0;
    Groups copies, stores, products;  ///< A warp's wgmmas are kept by its first lane.
  };

  struct Barrier {
    int arrivals = 0;
    int missing = 0;
    int bytes = 0;
    u64 phase = 0;

    void end_phase_if_complete();
  };

  void run_together(const KernelSpec& kernel, Entry entry, const std::vector<Place>& blocks,
                    const void* params);
  void run_block(const KernelSpec& kernel, Entry entry, const void* params);
  void require_shared(const void* address, std::size_t bytes);
  Barrier& barrier_at(void* address);
  void start_load(void* to, std::size_t bytes, void* barrier, Work copy);
  Groups& warp_products() { return threads_[place.thread / lanes * lanes].products; }

  DataType half_type_;
  std::vector<float> half_values_, f16_values_;
  int shared_bytes_ = 0;
  bool has_ended_ = false;
  std::vector<ThreadState> threads_;
  std::map<void*, Barrier> barriers_;
  std::deque<Work> loads_;
  Scheduler scheduler_;

  // For the blocks of a cluster or a cooperative launch.
  std::deque<Processor>* company_ = nullptr;
  Work run_other_blocks_;
  int cluster_arrivals_ = 0;
  u64 turns_ = 0;
};

/// What the simulator keeps in a TensorMap.
TensorMap map_of(const TiledMatrix& matrix);

/// The swizzle of rows of `width` bytes, as the hardware applies it to an address in shared memory.
constexpr u32 swizzled(u32 address, u32 width = 128) { return address ^ (address >> 3 & (width - 16)); }

}  // namespace deltatune::simulator
