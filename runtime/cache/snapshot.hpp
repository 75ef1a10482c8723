// Dense copies of a sequence's paged cache.
#pragma once

#include "runtime/cache/sequence_cache.hpp"

namespace deltatune {

/// Everything a sequence remembers, in host memory and in one layout for every backend.
struct Snapshot {
  int length = 0;
  std::vector<float> recurrent, history;  ///< As StateArrays' `recurrent` and `convolution`.
  KvFormat kv_format;
  std::span<const std::byte> kv;           ///< [attention layer][key, value][KV head][length] rows
  std::shared_ptr<const void> kv_storage;  ///< Keeps `kv` alive, which may lie in a mapped file.
  std::vector<float> hidden;               ///< The last token's, after the final norm. Empty at length 0.
  std::vector<float> logits;               ///< Likewise.

  /// The MTP block's layer of `kv`, in the same storage, with zeros for its last rows. It may be empty, which
  /// only makes for worse drafts.
  std::span<const std::byte> mtp_kv;
};

// These two lock the device for a page at a time, so that other sequences keep running.

Snapshot take_snapshot(const SequenceCache& sequence);

/// The snapshot's values are finite. Logits from `token_count` on are padding.
void restore_snapshot(SequenceCache& sequence, const Snapshot& snapshot, int token_count);

/// The keys and values on the device, laid out as a Snapshot's but with `rows` for the length. They are of
/// the layout's `kv_type`, even if the cache is quantised.
Buffer gather_kv(const SequenceCache& sequence, int rows);

}  // namespace deltatune
