// Gives a slot in the card's cache to each picked expert that lacks one, evicting the least recently used,
// and lists those misses for FetchExperts. It is one block, so a pass needs no help from the host.
//
// A prompt uses nearly every expert of every layer in turn, which under LRU would evict each just before its
// next use. So it streams: its misses reuse the slots of earlier layers, and the rest of the cache stays.
#pragma once

#include "kernels/moe/launch.hpp"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

template <AdmitExperts config>
class Admission {
  static constexpr auto shared = config.shared();
  static constexpr int threads = config.threads();
  static constexpr int padded_groups = config.padded_groups();

  // Values of last_used. An empty slot has 0, and one that this admission needs has the flag.
  static constexpr u64 streamed = 1;
  static constexpr u64 kept = 2;
  static constexpr u64 first_time = 3;
  static constexpr u64 needed_now = u64{1} << 43;

  enum : int { unwanted, wanted, missing };

 public:
  explicit DT_DEVICE Admission(const AdmitExperts::Params& params) : params_(params) {}

  DT_DEVICE void find_misses() const {
    for (int expert = thread_index(); expert < padded_groups; expert += threads)
      states_[expert] = params_.picks == nullptr && is_in_range(expert) ? wanted : unwanted;
    if (thread_index() == 0) *hits_ = 0;
    sync_block();
    for (int i = thread_index(); i < params_.count; i += threads) {
      const int expert = params_.picks[i].expert;
      if (is_in_range(expert)) states_[expert] = wanted;
    }
    sync_block();
    for_each_wanted([&](int expert, int slot) {
      if (slot < 0) {
        states_[expert] = missing;
        return;
      }
      directory_.last_used[slot] |= needed_now;
      if (is_routed(expert)) fetch_add(hits_, 1);
    });
    for_each_busy([&](int slot) { directory_.last_used[slot] |= needed_now; });
    sync_block();
  }

  /// In the order of their numbers, so that the hit rate repeats from run to run.
  DT_DEVICE void place_misses() const {
    u64 own_oldest = oldest_own_slot();
    int count = 0;
    int routed = 0;
    for (int first = 0; first < padded_groups; first += warp_size) {
      for (u32 rest = vote(states_[first + lane_index()] == missing); rest != 0; rest &= rest - 1, ++count) {
        const int expert = first + lowest_bit(rest);
        routed += is_routed(expert) ? 1 : 0;
        if (least_of_block(own_oldest) != own_oldest) continue;
        replace(static_cast<int>(own_oldest % ExpertDirectory::most_slots), expert);
        params_.misses.experts[count] = expert;
        own_oldest = oldest_own_slot();
      }
    }
    sync_block();
    if (thread_index() != 0) return;
    *params_.misses.count = count;
    ++directory_.counters->clock;
    directory_.counters->hits += *hits_;
    directory_.counters->misses += routed;
  }

  DT_DEVICE void mark_used() const {
    for_each_wanted([&](int expert, int slot) {
      u64& last_used = directory_.last_used[slot];
      last_used = params_.streams ? last_used & ~needed_now : now_;
      if (last_used == streamed && expert < params_.kept_experts) last_used = kept;
    });
    for_each_busy([&](int slot) { directory_.last_used[slot] &= ~needed_now; });
  }

 private:
  static DT_DEVICE bool is_routed(int expert) { return expert < config.experts; }

  [[nodiscard]] DT_DEVICE bool is_in_range(int expert) const {
    return expert >= params_.first_expert && expert < params_.end_expert;
  }

  template <class Visit>
  DT_DEVICE void for_each_wanted(Visit visit) const {
    for (int expert = thread_index(); expert < padded_groups; expert += threads) {
      if (states_[expert] != unwanted) visit(expert, directory_.slot_of[params_.first_entry + expert]);
    }
  }

  template <class Visit>
  DT_DEVICE void for_each_busy(Visit visit) const {
    if (params_.busy_entry < 0) return;
    for (int expert = thread_index(); expert <= config.experts; expert += threads) {
      if (const int slot = directory_.slot_of[params_.busy_entry + expert]; slot >= 0) visit(slot);
    }
  }

  /// Its last use in the high bits, and its number in the low.
  [[nodiscard]] DT_DEVICE u64 oldest_own_slot() const {
    u64 oldest = ~u64{0};
    for (int slot = thread_index(); slot < directory_.slots; slot += threads)
      oldest = least(oldest, directory_.last_used[slot] * ExpertDirectory::most_slots + slot);
    return oldest;
  }

  static DT_DEVICE u64 least(u64 a, u64 b) { return a < b ? a : b; }

  static DT_DEVICE u64 least_of_block(u64 value) {
    DT_UNROLL
    for (int mask = warp_size / 2; mask > 0; mask /= 2) {
      const auto other = [&](int shift) {
        return u64{bits_of(shuffle_xor(float_from_bits(static_cast<u32>(value >> shift)), mask))} << shift;
      };
      const u64 high = other(32);
      value = least(value, high | other(0));
    }
    u64* of_warps = shared_at<u64>(shared.oldest);
    sync_block();
    if (lane_index() == 0) of_warps[thread_index() / warp_size] = value;
    sync_block();
    DT_UNROLL
    for (int warp = 0; warp < AdmitExperts::warps; ++warp) value = least(value, of_warps[warp]);
    return value;
  }

  DT_DEVICE void replace(int slot, int expert) const {
    if (const int evicted = directory_.entry_in[slot]; evicted >= 0) directory_.slot_of[evicted] = -1;
    directory_.entry_in[slot] = params_.first_entry + expert;
    directory_.slot_of[params_.first_entry + expert] = slot;
    directory_.last_used[slot] = needed_now | streamed;
  }

  const AdmitExperts::Params& params_;
  const ExpertDirectory& directory_ = params_.directory;
  u64 now_ = first_time + directory_.counters->clock;
  int* states_ = shared_at<int>(shared.wanted);
  u32* hits_ = shared_at<u32>(shared.hits);
};

template <AdmitExperts config>
DT_DEVICE void run(const AdmitExperts::Params& params) {
  wait_for_previous_kernel();
  release_next_kernel();
  const Admission<config> admission(params);
  admission.find_misses();
  admission.place_misses();
  admission.mark_used();
}

}  // namespace deltatune::kernels
