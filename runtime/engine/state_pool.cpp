#include "runtime/engine/state_pool.hpp"

#include <memory>
#include <utility>

namespace deltatune {
namespace {

/// The rest of the card is the application's again.
constexpr std::size_t idle_parts_of_the_card = 16;

}  // namespace

Buffer StatePool::take(Use use, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  auto idle = find_idle(use, bytes);
  if (idle == idle_.end()) {
    idle = idle_.emplace(std::pair(use, bytes), device_.allocate(bytes));
    idle_bytes_ += bytes;
    device_.fill(idle->second.get(), 0, bytes);
  }
  const auto node = std::make_shared<Idle::node_type>(idle_.extract(idle));
  idle_bytes_ -= node->key().second;
  ++in_use_;
  return {node->mapped().get(), [this, node](std::byte* /*memory*/) { give_back(std::move(*node)); }};
}

void StatePool::give_back(Idle::node_type node) {
  const std::lock_guard lock(mutex_);
  --in_use_;
  const std::size_t bytes = node.key().second;
  if (idle_bytes_ + bytes > device_.info().total_memory / idle_parts_of_the_card) return;
  idle_bytes_ += bytes;
  idle_.insert(std::move(node));
}

StatePool::Idle::const_iterator StatePool::find_idle(Use use, std::size_t bytes) const {
  const auto next = idle_.lower_bound({use, bytes});
  const bool fits = next != idle_.end() && next->first <= std::pair(use, bytes + bytes / 4);
  return fits ? next : idle_.end();
}

bool StatePool::has_idle(Use use, std::size_t bytes) const {
  const std::lock_guard lock(mutex_);
  return find_idle(use, bytes) != idle_.end();
}

std::size_t StatePool::idle_bytes() const {
  const std::lock_guard lock(mutex_);
  return idle_bytes_;
}

bool StatePool::is_in_use() const {
  const std::lock_guard lock(mutex_);
  return in_use_ > 0;
}

void StatePool::free_idle() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
  idle_bytes_ = 0;
}

}  // namespace deltatune
