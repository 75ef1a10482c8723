#include "runtime/support/text.hpp"

#include <iconv.h>

#include <cerrno>
#include <cstdint>
#include <utility>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"

namespace deltatune {

std::string TextDecoder::push(std::string bytes, bool is_last) {
  bytes.insert(0, std::exchange(unread_, {}));
  if (at_start_) {
    constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
    if (!is_last && (utf8_mark.starts_with(bytes) || bytes == "\xff" || bytes == "\xfe")) {
      unread_ = bytes;
      return "";
    }
    at_start_ = false;
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
      iconv_t converter = iconv_open("UTF-8", "UTF-16");  // The byte-order mark decides the order.
      if (converter == reinterpret_cast<iconv_t>(-1))
        throw unavailable("{}: this system's iconv cannot read UTF-16; save the file as UTF-8", origin_);
      from_utf16_.reset(converter, iconv_close);
    }
    if (bytes.starts_with(utf8_mark)) bytes.erase(0, utf8_mark.size());
  }
  if (!from_utf16_) return bytes;

  std::string text(bytes.size() / 2 * 3, '\0');
  char *in = bytes.data(), *out = text.data();
  std::size_t unread = bytes.size(), room = text.size();
  iconv(from_utf16_.get(), &in, &unread, &out, &room);
  if (unread > 0 && (is_last || errno != EINVAL))
    throw bad_input("{}: broken UTF-16; save the file again, as UTF-8", origin_);
  unread_.assign(in, unread);
  text.resize(text.size() - room);
  return text;
}

std::string read_text(const std::filesystem::path& path, std::size_t max_bytes) {
  return TextDecoder(path.string()).push(read_file(path, max_bytes), true);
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
