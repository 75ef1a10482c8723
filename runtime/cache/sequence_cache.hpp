#pragma once

#include <optional>
#include <span>
#include <vector>

#include "deltatune/sampling.hpp"
#include "runtime/cache/pool.hpp"

namespace deltatune {

using Ids = std::span<const Token>;

/// A sequence frozen at some length. A recurrent state cannot be rewound, so work resumes only from these.
struct StateCheckpoint {
  int length = 0;
  Token best_token = 0;
  std::vector<std::shared_ptr<Page>> pages;
  Buffer state;
  bool is_spilled = false;  ///< `state` is in host memory.
};

/// One sequence's recurrent state and KV pages. One thread at a time may change it. Calls that need more
/// memory than can be freed throw OutOfMemory, and change nothing.
class SequenceCache {
 public:
  /// Empty. `stream` is a CUstream of the caller's, or null.
  SequenceCache(CachePool& pool, void* stream);
  virtual ~SequenceCache() = default;

  [[nodiscard]] int length() const { return length_; }

  /// The lowest id with the largest logit, padding rows aside.
  [[nodiscard]] Token best_token() const { return best_token_; }
  [[nodiscard]] std::vector<float> logits() const;
  [[nodiscard]] std::vector<float> hidden() const;

  /// Takes the pages for so many tokens in all, and the right to write those after the length.
  void reserve(int tokens);
  void shrink_to(int tokens);
  void reset();

  /// Replaces the pages that others share by copies.
  void unshare();

  /// Copies the state and shares the pages.
  [[nodiscard]] StateCheckpoint checkpoint() const;

  /// The same without a copy. The sequence can only be destroyed after it.
  [[nodiscard]] StateCheckpoint release();

  /// Both make an empty sequence go on from another. They take no memory.
  void resume(const StateCheckpoint& from);
  void resume(const SequenceCache& from);

  /// Appends the next draft that the latest round verified, which takes no pass. False if there is none, or
  /// the sequence has settled since.
  bool keep_draft();

  /// Brings the recurrent state up to the length, and gives up the round's other drafts. All that reads the
  /// state does this first.
  void settle() const;

  // For those who compute the sequence, or copy it.

  [[nodiscard]] CachePool& pool() const { return pool_; }
  [[nodiscard]] DeviceLock lock() const { return pool_.lock(stream_); }
  [[nodiscard]] void* stream() const { return stream_; }
  [[nodiscard]] std::span<std::byte* const> page_table() const { return page_table_; }
  [[nodiscard]] std::vector<float> download(const float* from, std::size_t count) const;

  /// Until the sequence has settled, only the hidden state and the logits are up to date.
  [[nodiscard]] StateArrays state() const;

  void commit(int length, Token best_token);

  /// Takes the pages for so many more tokens, and a Round. False if there is no room, which is no error.
  bool reserve_round(int rows);
  [[nodiscard]] const Round& round() const { return round_.value(); }

  /// Appends a round's first row. That round has replayed the one before, as has one that is abandoned.
  void commit_round(std::vector<Token> best_tokens);
  void abandon_round(const DeviceLock& device);
  void settle(const DeviceLock& device) const;

  /// Zeroes the rows after the length, which a failed pass may have left not finite.
  void discard_uncommitted(const DeviceLock& device);

 private:
  using Pages = std::vector<std::shared_ptr<Page>>;

  [[nodiscard]] Pages filled_pages() const;
  [[nodiscard]] int rows_in_last_page() const { return (length_ - 1) % pool_.layout().page_tokens + 1; }
  [[nodiscard]] bool appends_to_last_page() const;
  [[nodiscard]] std::vector<float> download_output(float* StateArrays::*array, std::size_t count) const;
  void take_pages(int tokens);
  void share(Pages pages, int length, Token best_token);
  void claim_last_page();
  void copy_page(const DeviceLock& device, std::size_t index);
  void clear_state(const DeviceLock& device);

  /// Advances the recurrent state over the round's rows that were kept.
  virtual void replay(const DeviceLock& device) const = 0;

  CachePool& pool_;
  void* stream_;
  Buffer state_;
  Pages pages_;
  std::vector<std::byte*> page_table_;  ///< The pages' addresses.
  int length_ = 0;
  Token best_token_ = 0;
  bool must_claim_ = false;  ///< The next token writes to the last page, which may be another's too.
  mutable std::optional<Round> round_;  ///< Readers settle it, under the device lock.
};

}  // namespace deltatune
