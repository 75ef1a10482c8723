#include "runtime/cache/prefix_tree.hpp"

#include <algorithm>

namespace deltatune {
namespace {

using Node = PrefixTree::Node;

std::unique_ptr<Node> make_node(Ids edge, Node& parent) {
  auto node = std::make_unique<Node>();
  node->edge.assign(edge.begin(), edge.end());
  node->parent = &parent;
  return node;
}

/// Puts a new node above the one in `slot`, `length` tokens along its edge.
void split(std::unique_ptr<Node>& slot, int length) {
  std::unique_ptr<Node> upper = make_node(Ids(slot->edge).first(length), *slot->parent);
  slot->edge.erase(slot->edge.begin(), slot->edge.begin() + length);
  slot->parent = upper.get();
  std::unique_ptr<Node>& lower = upper->children[slot->edge.front()];
  lower = std::move(slot);
  slot = std::move(upper);
}

/// Puts the only child of the node in `slot` in its place.
void merge(std::unique_ptr<Node>& slot) {
  std::unique_ptr<Node> child = std::move(slot->children.begin()->second);
  child->edge.insert(child->edge.begin(), slot->edge.begin(), slot->edge.end());
  child->parent = slot->parent;
  slot = std::move(child);
}

}  // namespace

int common_prefix(Ids first, Ids second) {
  return static_cast<int>(std::ranges::mismatch(first, second).in1 - first.begin());
}

Node* Node::ancestor() const {
  Node* node = parent;
  while (node != nullptr && !node->checkpoint) node = node->parent;
  return node;
}

PrefixTree::Match PrefixTree::match(Ids tokens, const std::string& salt) {
  Match found;
  const auto root = roots_.find(salt);
  if (root == roots_.end()) return found;
  for (Node* node = &root->second; !tokens.empty();) {
    const auto child = node->children.find(tokens.front());
    if (child == node->children.end()) break;
    node = child->second.get();
    const int common = common_prefix(node->edge, tokens);
    found.shared_tokens += common;
    if (common < std::ssize(node->edge)) break;
    if (node->checkpoint) found.node = node;
    tokens = tokens.subspan(common);
  }
  return found;
}

Node& PrefixTree::insert(Ids tokens, const std::string& salt, StateCheckpoint checkpoint) {
  Node* node = &roots_[salt];
  while (!tokens.empty()) {
    std::unique_ptr<Node>& slot = node->children[tokens.front()];
    if (!slot) {
      slot = make_node(tokens, *node);
      tokens_ += tokens.size();
    }
    const int common = common_prefix(slot->edge, tokens);
    if (common < std::ssize(slot->edge)) split(slot, common);
    node = slot.get();
    tokens = tokens.subspan(common);
  }
  node->checkpoint = std::move(checkpoint);
  node->in_lru = lru_.insert(lru_.end(), node);
  return *node;
}

void PrefixTree::erase(Node& node) {
  lru_.erase(node.in_lru);
  node.checkpoint.reset();
  // A node without a checkpoint stays only where paths branch.
  for (Node* spare = &node; spare->parent != nullptr && !spare->checkpoint && spare->children.size() < 2;) {
    Node* const parent = spare->parent;
    const auto slot = parent->children.find(spare->edge.front());
    if (!spare->children.empty()) return merge(slot->second);
    tokens_ -= spare->edge.size();
    parent->children.erase(slot);
    spare = parent;
  }
  std::erase_if(roots_, [](const auto& root) { return root.second.children.empty(); });
}

}  // namespace deltatune
