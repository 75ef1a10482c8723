#include "runtime/cuda/algorithm_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "runtime/support/hash.hpp"

namespace deltatune::cuda {

std::string print_algorithm(const AlgorithmBits& bits, std::size_t library_version) {
  std::string text;
  for (const std::uint32_t word : bits) text += fmt::format("{:x}.", word);
  text.back() = '-';
  return text + hash_of(text + std::to_string(library_version)).substr(0, 8);
}

std::optional<AlgorithmBits> parse_algorithm(std::string_view text, std::size_t library_version) {
  AlgorithmBits bits{};
  std::string_view rest = text;
  for (std::uint32_t& word : bits) {
    const std::size_t digits =
        std::from_chars(rest.data(), rest.data() + rest.size(), word, 16).ptr - rest.data();
    rest.remove_prefix(std::min(digits + 1, rest.size()));
  }
  if (print_algorithm(bits, library_version) != text) return std::nullopt;
  return bits;
}

}  // namespace deltatune::cuda
