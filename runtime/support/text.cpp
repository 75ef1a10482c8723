#include "runtime/support/text.hpp"

#include <iconv.h>

#include <cstdint>
#include <memory>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"

namespace deltatune {
namespace {

std::string from_utf16(std::string bytes, std::string_view origin) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");  // The byte-order mark decides the order.
  if (converter == reinterpret_cast<iconv_t>(-1)) {
    throw unavailable("{}: this system's iconv cannot read UTF-16; save the file as UTF-8", origin);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> closer(converter, iconv_close);
  std::string text(bytes.size() / 2 * 3, '\0');
  char *in = bytes.data(), *out = text.data();
  std::size_t unread = bytes.size(), room = text.size();
  iconv(converter, &in, &unread, &out, &room);
  if (unread > 0) throw bad_input("{}: broken UTF-16 at byte {}", origin, bytes.size() - unread);
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string read_text(const std::filesystem::path& path, std::size_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return from_utf16(std::move(text), path.string());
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
