#include "runtime/support/text.hpp"

#include <utf8proc.h>

#include <array>
#include <cstdint>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"

namespace deltatune {
namespace {

std::string from_utf16(std::string_view bytes, std::string_view origin) {
  const std::size_t high_byte = bytes.front() == '\xfe' ? 0 : 1;
  const auto unit = [&](std::size_t at) -> std::int32_t {
    if (at + 2 > bytes.size()) throw bad_input("{}: the UTF-16 text ends inside a character", origin);
    return static_cast<std::uint8_t>(bytes[at + high_byte]) << 8 |
           static_cast<std::uint8_t>(bytes[at + 1 - high_byte]);
  };
  std::string text;
  for (std::size_t at = 2; at < bytes.size(); at += 2) {
    std::int32_t code = unit(at);
    if (code >> 10 == 0xd800 >> 10 && unit(at + 2) >> 10 == 0xdc00 >> 10) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    if (!utf8proc_codepoint_valid(code)) throw bad_input("{}: broken UTF-16 at byte {}", origin, at);
    std::array<utf8proc_uint8_t, 4> encoded{};
    text.append(encoded.begin(), encoded.begin() + utf8proc_encode_char(code, encoded.data()));
  }
  return text;
}

}  // namespace

std::string read_text(const std::filesystem::path& path, std::size_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return from_utf16(text, path.string());
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

void refuse_lfs_pointer(std::string_view content, std::string_view origin) {
  if (content.starts_with("version https://git-lfs")) {
    throw bad_input("{} is a Git LFS pointer, not the file itself; run `git lfs pull` in its folder", origin);
  }
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string excerpt(std::string_view text, std::size_t max_length) {
  std::string shown;
  for (const char letter : text.substr(0, max_length)) {
    const auto code = static_cast<std::uint8_t>(letter);
    shown += code >= ' ' && code <= '~' ? std::string(1, letter) : fmt::format("\\x{:02x}", code);
  }
  return text.size() > max_length ? shown + "..." : shown;
}

}  // namespace deltatune
