#include "runtime/text/byte_level.hpp"

#include <array>

namespace deltatune::text {
namespace {

// Visible Latin-1 characters stand for themselves. The other 68 bytes follow in order from U+0100.
constexpr auto byte_of_character = [] {
  std::array<int, 256 + 68> table{};
  int next = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    table[byte] = -1;
    table[visible ? byte : next++] = byte;
  }
  return table;
}();

}  // namespace

std::optional<std::string> bytes_spelled_by(std::string_view spelling) {
  std::string bytes;
  for (std::size_t i = 0; i < spelling.size(); ++i) {
    std::size_t character = static_cast<unsigned char>(spelling[i]);
    if (character >= 0x80) {
      if (character >> 5 != 0b110 || ++i == spelling.size()) return std::nullopt;
      character = (character & 0x1f) << 6 | (spelling[i] & 0x3f);
    }
    if (character >= byte_of_character.size() || byte_of_character[character] < 0) return std::nullopt;
    bytes += static_cast<char>(byte_of_character[character]);
  }
  return bytes;
}

}  // namespace deltatune::text
