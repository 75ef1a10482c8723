#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/text/definition.hpp"
#include "runtime/text/flat_map.hpp"

namespace deltatune::text {

/// Byte-pair encoding of single words. It refers to the definition's vocabulary, which must outlive it.
class Bpe {
 public:
  Bpe(const Definition& definition, std::string_view origin);

  [[nodiscard]] std::optional<std::int32_t> find(std::string_view bytes) const { return ids_.find(bytes); }

  /// Appends the word's tokens. Takes n log n steps for n bytes.
  void encode(std::string_view word, std::vector<std::int32_t>& ids) const;

 private:
  struct Merge {
    std::uint32_t rank = 0;
    std::int32_t result = 0;
  };

  FlatMap<std::string_view, std::int32_t> ids_;
  std::array<std::optional<std::int32_t>, 256> byte_ids_;
  FlatMap<std::uint64_t, Merge> merges_;
  bool whole_words_first_;
};

}  // namespace deltatune::text
