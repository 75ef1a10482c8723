#pragma once

#include <bit>
#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

namespace deltatune::text {

/// A hash table of fixed capacity in one array. With a node for each of its half a million entries, as in
/// std::unordered_map, a real tokenizer takes much longer to load.
template <class Key, class Value>
class FlatMap {
 public:
  explicit FlatMap(std::size_t capacity) : slots_(std::bit_ceil(2 * capacity + 2)) {}

  void set(const Key& key, const Value& value) { slots_[place_of(key)] = {key, value}; }
  [[nodiscard]] std::optional<Value> find(const Key& key) const { return slots_[place_of(key)].value; }

 private:
  struct Slot {
    Key key;
    std::optional<Value> value;
  };

  [[nodiscard]] std::size_t place_of(const Key& key) const {
    // std::hash leaves an integer as it is; multiplying by 2^64 over the golden ratio mixes its bits upward.
    std::size_t place = std::hash<Key>()(key) * 0x9e3779b97f4a7c15U >> std::countl_zero(slots_.size() - 1);
    while (slots_[place].value && slots_[place].key != key) place = (place + 1) & (slots_.size() - 1);
    return place;
  }

  std::vector<Slot> slots_;
};

}  // namespace deltatune::text
