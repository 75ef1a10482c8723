#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>

#include "runtime/cache/sequence_cache.hpp"

namespace deltatune {

int common_prefix(Ids first, Ids second);

/// A radix tree over token ids, with checkpoints at its nodes. Every leaf has one. Each salt has its own
/// root.
class PrefixTree {
 public:
  struct Node {
    /// Of the nearest checkpoint above, if any.
    [[nodiscard]] Node* ancestor() const;

    std::vector<Token> edge;  ///< From the parent.
    Node* parent = nullptr;
    std::map<Token, std::unique_ptr<Node>> children;  ///< By the first token of their edges.

    std::optional<StateCheckpoint> checkpoint;
    std::list<Node*>::iterator in_lru;
    bool is_revisited = false;  ///< A request has resumed from it, or from one that it goes on from.
  };

  struct Match {
    Node* node = nullptr;   ///< The longest checkpoint that begins the tokens.
    int shared_tokens = 0;  ///< How far they follow any path, which may be further.
  };

  [[nodiscard]] Match match(Ids tokens, const std::string& salt);

  /// The tree has no checkpoint for exactly these tokens yet, and there is at least one.
  Node& insert(Ids tokens, const std::string& salt, StateCheckpoint checkpoint);
  void erase(Node& node);

  /// The nodes with checkpoints, least recently used first.
  [[nodiscard]] const std::list<Node*>& lru() const { return lru_; }
  void touch(Node& node) { lru_.splice(lru_.end(), lru_, node.in_lru); }

  /// Those of a shared prefix count once.
  [[nodiscard]] std::size_t tokens() const { return tokens_; }

 private:
  std::map<std::string, Node> roots_;
  std::list<Node*> lru_;
  std::size_t tokens_ = 0;
};

}  // namespace deltatune
