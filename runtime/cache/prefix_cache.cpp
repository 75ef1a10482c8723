#include "runtime/cache/prefix_cache.hpp"

#include <algorithm>

#include "runtime/device/nvtx.hpp"

namespace deltatune {
namespace {

/// Bounds the depth of the tree, and the time that finding a victim takes.
constexpr std::size_t most_checkpoints = 1024;

/// A chat needs one where its reply starts, one where that ends, and one after its system message.
constexpr std::size_t least_resident_states = 3;

bool is_resident(const PrefixTree::Node& node) { return !node.checkpoint.value().is_spilled; }
int length_of(const PrefixTree::Node* node) { return node != nullptr ? node->checkpoint.value().length : 0; }

}  // namespace

PrefixCache::PrefixCache(CachePool& pool, const Limits& limits)
    : pool_(pool), limits_(limits), host_(limits.host) {
  pool_.evict_prefix = [this] { return evict(); };
}

int PrefixCache::cached_length(Ids tokens, const std::string& salt) {
  const std::lock_guard lock(mutex_);
  return length_of(tree_.match(tokens, salt).node);
}

int PrefixCache::resume(SequenceCache& sequence, Ids tokens, const std::string& salt) {
  const NvtxRange range("resume prefix");
  const std::lock_guard lock(mutex_);
  const auto [node, shared_tokens] = tree_.match(tokens, salt);
  if (node != nullptr) {
    sequence.resume(node->checkpoint.value());
    tree_.touch(*node);
    for (Node* above = node; above != nullptr; above = above->ancestor()) above->is_revisited = true;
  }
  return shared_tokens;
}

void PrefixCache::add_checkpoint(const SequenceCache& sequence, Ids tokens, const std::string& salt) {
  tokens = tokens.first(sequence.length());
  if (const std::lock_guard lock(mutex_); refresh(tokens, salt)) return;
  StateCheckpoint checkpoint;
  try {
    checkpoint = sequence.checkpoint();  // It may evict, so the mutex must be free.
  } catch (const OutOfMemory&) {
    return;
  }
  const std::lock_guard lock(mutex_);
  if (!refresh(tokens, salt)) insert(tokens, salt, std::move(checkpoint));
}

void PrefixCache::adopt(SequenceCache& sequence, Ids tokens, const std::string& salt) {
  tokens = tokens.first(sequence.length());
  const std::lock_guard lock(mutex_);
  if (!refresh(tokens, salt)) insert(tokens, salt, sequence.release());
}

bool PrefixCache::evict() {
  const std::lock_guard lock(mutex_);
  Node* victim = next_victim();
  if (victim != nullptr) free_device_memory_of(*victim);
  return victim != nullptr;
}

PrefixCache::Usage PrefixCache::usage() const {
  const std::lock_guard lock(mutex_);
  return {tree_.lru().size(), spilled_, checkpoints_by_page_.size(), tree_.tokens()};
}

/// Whether exactly these tokens are cached already. That counts as a use.
bool PrefixCache::refresh(Ids tokens, const std::string& salt) {
  Node* node = tree_.match(tokens, salt).node;
  if (length_of(node) < std::ssize(tokens)) return false;
  if (node != nullptr) tree_.touch(*node);
  return true;
}

void PrefixCache::insert(Ids tokens, const std::string& salt, StateCheckpoint checkpoint) {
  for (const std::shared_ptr<Page>& page : checkpoint.pages) ++checkpoints_by_page_[page.get()];
  Node& node = tree_.insert(tokens, salt, std::move(checkpoint));
  node.is_revisited = node.ancestor() != nullptr && node.ancestor()->is_revisited;
  share_pages_with_ancestors(node);
  enforce_limits();
}

/// A request that resumes in the middle of a page copies it. Its copy holds the earlier rows too, so shorter
/// prefixes can let go of the original. Otherwise every turn of a chat would keep a page to itself.
void PrefixCache::share_pages_with_ancestors(const Node& node) {
  const auto& pages = node.checkpoint.value().pages;
  for (Node* above = node.ancestor(); above != nullptr; above = above->ancestor()) {
    auto& own = above->checkpoint.value().pages;
    for (std::size_t i = own.size(); i-- > 0 && own[i] != pages[i];) {
      forget(*own[i]);
      own[i] = pages[i];
      ++checkpoints_by_page_[own[i].get()];
    }
  }
}

void PrefixCache::forget(const Page& page) {
  if (--checkpoints_by_page_[&page] == 0) checkpoints_by_page_.erase(&page);
}

void PrefixCache::enforce_limits() {
  if (tree_.lru().size() > most_checkpoints) drop(*tree_.lru().front());

  // A long chat leaves states at every turn. Those that it has gone past go first, and not other chats'.
  const CacheLayout& layout = pool_.layout();
  if (bytes_of_resident_states() >
      std::max(limits_.device / 4, least_resident_states * layout.state_bytes())) {
    const Node* before_latest = tree_.lru().back()->ancestor();
    Node* passed = oldest([&](const Node& node) {
      return is_resident(node) && node.children.size() == 1 && &node != before_latest;
    });
    spill_or_drop(passed != nullptr ? *passed : *oldest(is_resident));
  }

  const auto has_one_prefix = [&] {
    return std::ranges::count_if(tree_.lru(), [](const Node* node) { return node->children.empty(); }) == 1;
  };
  while (bytes_of_resident_states() + checkpoints_by_page_.size() * layout.page_bytes() > limits_.device &&
         !has_one_prefix()) {
    free_device_memory_of(*next_victim());
  }
}

PrefixCache::Node* PrefixCache::oldest(const std::function<bool(const Node&)>& suits) const {
  const auto found = std::ranges::find_if(tree_.lru(), [&](const Node* node) { return suits(*node); });
  return found != tree_.lru().end() ? *found : nullptr;
}

/// Dropping a spilled state frees nothing while longer prefixes share its pages.
PrefixCache::Node* PrefixCache::next_victim() const {
  return oldest([](const Node& node) { return is_resident(node) || node.children.empty(); });
}

void PrefixCache::free_device_memory_of(Node& node) {
  node.children.empty() ? drop(node) : spill_or_drop(node);
}

/// A spill stalls the device. So it is for clients that have come back before, and for states that stand for
/// at least their own size in keys and values.
void PrefixCache::spill_or_drop(Node& node) {
  const CacheLayout& layout = pool_.layout();
  const std::size_t bytes = layout.state_bytes();
  const std::size_t tokens_saved = length_of(&node) - length_of(node.ancestor());
  if (!node.is_revisited || tokens_saved * layout.token_bytes() < bytes || bytes > limits_.host)
    return drop(node);

  const NvtxRange range("spill checkpoint");
  if (host_.free_memory() < bytes) drop(*oldest(std::not_fn(is_resident)));
  Buffer on_host;
  try {
    on_host = host_.allocate(bytes);
  } catch (const OutOfMemory&) {
    return drop(node);
  }
  StateCheckpoint& checkpoint = node.checkpoint.value();
  pool_.lock()->download(on_host.get(), checkpoint.state.get(), bytes);
  checkpoint.state = std::move(on_host);
  checkpoint.is_spilled = true;
  ++spilled_;
}

void PrefixCache::drop(Node& node) {
  for (const std::shared_ptr<Page>& page : node.checkpoint.value().pages) forget(*page);
  if (!is_resident(node)) --spilled_;
  tree_.erase(node);
}

std::size_t PrefixCache::bytes_of_resident_states() const {
  return (tree_.lru().size() - spilled_) * pool_.layout().state_bytes();
}

}  // namespace deltatune
