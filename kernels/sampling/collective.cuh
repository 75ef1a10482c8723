// Reductions and searches by a whole block of 32 warps. Every thread gets the result.
#pragma once

#include "kernels/arch/numbers.cuh"
#include "kernels/sampling/launch.hpp"

namespace deltatune::kernels::sampling {

DT_DEVICE Workspace& workspace() { return *shared_at<Workspace>(0); }

struct Sum {
  template <class T>
  DT_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

struct Max {
  template <class T>
  DT_DEVICE T operator()(T a, T b) const {
    return a > b ? a : b;
  }
};

struct Min {
  template <class T>
  DT_DEVICE T operator()(T a, T b) const {
    return a < b ? a : b;
  }
};

using kernels::shuffle_xor;

DT_DEVICE u64 shuffle_xor(u64 value, int mask) {
  const auto half = [&](u32 bits) { return u64{bits_of(shuffle_xor(float_from_bits(bits), mask))}; };
  const u64 low = half(value);
  return half(value >> 32) << 32 | low;
}

template <class Combine, class T>
DT_DEVICE T over_warp(T value) {
  DT_UNROLL
  for (int mask = warp_size / 2; mask > 0; mask /= 2) value = Combine{}(value, shuffle_xor(value, mask));
  return value;
}

/// Lane w of every warp gets the value of warp w, whose lanes agree on it.
template <class T>
DT_DEVICE T from_each_warp(T value) {
  auto* per_warp = reinterpret_cast<T*>(workspace().per_warp);
  if (lane_index() == 0) per_warp[thread_index() / warp_size] = value;
  sync_block();
  value = per_warp[lane_index()];
  sync_block();
  return value;
}

template <class Combine, class T>
DT_DEVICE T over_block(T value) {
  return over_warp<Combine>(from_each_warp(over_warp<Combine>(value)));
}

struct LaneSums {
  u64 before;  ///< Of the lanes below this one.
  u64 all;
};

DT_DEVICE LaneSums running_sums(u64 value) {
  LaneSums sums{0, value};
  DT_UNROLL
  for (int mask = 1; mask < warp_size; mask *= 2) {
    const u64 other = shuffle_xor(sums.all, mask);
    if ((lane_index() & mask) != 0) sums.before += other;
    sums.all += other;
  }
  return sums;
}

/// The thread whose amount takes the running sum past `target`, or else the last that has an amount.
DT_DEVICE Crossing crossing_thread(u64 amount, u64 target) {
  const LaneSums lanes = running_sums(amount);
  const u64 of_warp = from_each_warp(lanes.all);
  const u64 through = over_warp<Sum>(lane_index() < warp_index() ? of_warp : 0) + lanes.before + amount;
  target = Min{}(target, over_warp<Sum>(of_warp) - 1);
  if (through - amount <= target && target < through)
    workspace().crossing = {static_cast<u64>(thread_index()), through - amount, through};
  sync_block();
  return workspace().crossing;
}

DT_DEVICE void add_to(SplitSum& sum, u64 amount) {
  const u32 low = amount;
  const bool carry = low != 0 && fetch_add(&sum.low, low) > ~low;
  const u32 high = (amount >> 32) + (carry ? 1 : 0);
  if (high != 0) fetch_add(&sum.high, high);
}

DT_DEVICE u64 joined(SplitSum sum) { return u64{sum.high} << 32 | sum.low; }

/// A radix select. The result is as if it walked distinct keys from the highest down, and stopped where the
/// sum of `measure(key)` passes `target`, or else at the last key that adds to it. `keys(visit)` shares them
/// among the threads in any order. Each round cuts the span of the remaining keys into bins and keeps one, so
/// two are usually enough.
template <class Keys, class Measure>
DT_DEVICE Crossing crossing_key(Keys keys, Measure measure, u64 target) {
  SplitSum* sums = workspace().sums;
  u64 low = 0, high = ~u64{0}, before = 0;
  while (true) {
    u64 lowest = high, highest = low;
    keys([&](u64 key) {
      if (key >= low && key <= high) lowest = Min{}(lowest, key), highest = Max{}(highest, key);
    });
    sums[thread_index()] = {};
    low = over_block<Min>(lowest);
    high = over_block<Max>(highest);
    if (low >= high) return {high, before, before + measure(high)};

    const int shift = larger(highest_bit(high - low) + 1 - bin_bits, 0);
    keys([&](u64 key) {
      if (key >= low && key <= high) add_to(sums[(high - key) >> shift], measure(key));
    });
    sync_block();
    const Crossing bin = crossing_thread(joined(sums[thread_index()]), target - before);
    before += bin.before;
    high -= bin.key << shift;
    low = high - Min{}(high - low, (u64{1} << shift) - 1);
  }
}

template <class Keys, class Measure>
DT_DEVICE u64 sum_over(Keys keys, Measure measure) {
  u64 sum = 0;
  keys([&](u64 key) { sum += measure(key); });
  return over_block<Sum>(sum);
}

/// The lowest of the `count` highest keys.
template <class Keys>
DT_DEVICE u64 last_of_top(Keys keys, int count) {
  const auto one = [](u64 /*key*/) { return u64{1}; };
  return crossing_key(keys, one, count - 1).key;
}

/// The keys `key(0)` to `key(count - 1)`.
template <class Key>
DT_DEVICE auto listed(int count, Key key) {
  return [=](auto visit) {
    for (int i = thread_index(); i < count; i += block_threads) visit(key(i));
  };
}

/// Caches keys that are costly to find in shared memory, replacing the previous pool. If they do not fit, as
/// when thousands of logits tie, each use finds them `again`.
template <class Keys, class SameKeys>
DT_DEVICE auto pooled(Keys keys, SameKeys again) {
  Workspace& shared = workspace();
  if (thread_index() == 0) shared.pool_size = 0;
  sync_block();
  keys([&](u64 key) {
    const u32 slot = fetch_add(&shared.pool_size, 1);
    if (slot < Workspace::pool_capacity) shared.pool[slot] = key;
  });
  sync_block();
  const int size = shared.pool_size;
  sync_block();
  return [=](auto visit) {
    if (size > Workspace::pool_capacity) return again(visit);
    listed(size, [](int i) { return workspace().pool[i]; })(visit);
  };
}

template <class Keys>
DT_DEVICE auto pooled(Keys keys) {
  return pooled(keys, keys);
}

}  // namespace deltatune::kernels::sampling
