// The random numbers of sampling. The host and the kernels share this, so they draw the same.
#pragma once

#include "kernels/common/types.hpp"

namespace deltatune::kernels {

struct PhiloxBlock {
  u32 words[4];
};

/// Philox4x32-10, the counter-based generator of Salmon et al., "Parallel random numbers: as easy as 1, 2,
/// 3".
constexpr PhiloxBlock philox(PhiloxBlock counter, u64 key) {
  auto low_key = static_cast<u32>(key);
  auto high_key = static_cast<u32>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const u64 first = u64{0xD2511F53} * counter.words[0];
    const u64 second = u64{0xCD9E8D57} * counter.words[2];
    counter = {{static_cast<u32>(second >> 32) ^ counter.words[1] ^ low_key, static_cast<u32>(second),
                static_cast<u32>(first >> 32) ^ counter.words[3] ^ high_key, static_cast<u32>(first)}};
    low_key += 0x9E3779B9;
    high_key += 0xBB67AE85;
  }
  return counter;
}

/// In [0, 1), for the token at this position. It depends on nothing else, so batching cannot change a draw.
constexpr double uniform_draw(u64 seed, int position) {
  const PhiloxBlock random = philox({{static_cast<u32>(position), 0, 0, 0}}, seed);
  return static_cast<double>((u64{random.words[0]} << 32 | random.words[1]) >> 11) * 0x1p-53;
}

}  // namespace deltatune::kernels
