#pragma once

#include <mutex>
#include <unordered_map>

#include "runtime/cache/prefix_tree.hpp"
#include "runtime/device/host_memory.hpp"

namespace deltatune {

/// What a model remembers of earlier requests, whoever made them. It yields its memory to running sequences,
/// least recently used first. Any thread may use it, but not while it holds the device lock. A prefix is
/// found only with the salt that it was added with.
class PrefixCache {
 public:
  /// In bytes.
  struct Limits {
    std::size_t device = 0;  ///< The latest prefix stays even if it is larger.
    std::size_t host = 0;    ///< For states that are spilled from the device.
  };

  PrefixCache(CachePool& pool, const Limits& limits);
  PrefixCache(const PrefixCache&) = delete;
  PrefixCache& operator=(const PrefixCache&) = delete;
  ~PrefixCache() { pool_.evict_prefix = nullptr; }

  /// The length of the longest checkpoint that begins the tokens.
  [[nodiscard]] int cached_length(Ids tokens, const std::string& salt = {});

  /// Takes an empty sequence to that checkpoint. Returns how many of the tokens some cached prefix shares. If
  /// that is more, the tokens branch off where there is no checkpoint.
  int resume(SequenceCache& sequence, Ids tokens, const std::string& salt);

  /// `tokens` begin with all that the sequence holds. Does nothing if no memory can be had.
  void add_checkpoint(const SequenceCache& sequence, Ids tokens, const std::string& salt);

  /// The same for a sequence that has ended, whose memory it takes over.
  void adopt(SequenceCache& sequence, Ids tokens, const std::string& salt);

  /// Frees some of the device. False if there is nothing to free.
  bool evict();

  struct Usage {
    std::size_t checkpoints = 0, spilled = 0;
    std::size_t pages = 0, tokens = 0;
  };
  [[nodiscard]] Usage usage() const;

 private:
  using Node = PrefixTree::Node;

  // The callers of all these hold the mutex.
  bool refresh(Ids tokens, const std::string& salt);
  void insert(Ids tokens, const std::string& salt, StateCheckpoint checkpoint);
  void share_pages_with_ancestors(const Node& node);
  void forget(const Page& page);
  void enforce_limits();
  Node* oldest(const std::function<bool(const Node&)>& suits) const;
  Node* next_victim() const;
  void free_device_memory_of(Node& node);
  void spill_or_drop(Node& node);
  void drop(Node& node);
  [[nodiscard]] std::size_t bytes_of_resident_states() const;

  CachePool& pool_;
  const Limits limits_;
  HostMemory host_;
  mutable std::mutex mutex_;
  PrefixTree tree_;
  std::unordered_map<const Page*, int> checkpoints_by_page_;
  std::size_t spilled_ = 0;
};

}  // namespace deltatune
