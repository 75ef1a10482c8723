#include "runtime/text/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/support/errors.hpp"

namespace deltatune::text {
namespace {

using CodePoints = std::vector<utf8proc_int32_t>;

constexpr auto nfc_options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

struct Scan {
  std::size_t length = 0;  // Of the bytes that fit one character.
  bool whole = false;
};

// Table 3-7 of the Unicode standard. utf8proc cannot tell an unfinished character from a broken one.
Scan scan_character(std::string_view bytes) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(bytes[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return {1, true};
  if (lead < 0xc2 || lead > 0xf4) return {};
  const std::size_t needed = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  std::size_t length = 1;
  for (; length < std::min(needed, bytes.size()) && byte(length) >= low && byte(length) <= high; ++length) {
    low = 0x80;
    high = 0xbf;
  }
  return {length, length == needed};
}

std::size_t checked(utf8proc_ssize_t result) {
  if (result < 0) throw bad_input("cannot normalise the text: {}", utf8proc_errmsg(result));
  return result;
}

CodePoints decomposed(std::string_view text) {
  CodePoints points;
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    text.remove_prefix(checked(
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &point)));
    std::array<utf8proc_int32_t, 4> parts{};  // No canonical decomposition is longer.
    const std::size_t count =
        checked(utf8proc_decompose_char(point, parts.data(), parts.size(), nfc_options, nullptr));
    points.insert(points.end(), parts.begin(), parts.begin() + std::min(count, parts.size()));
  }
  return points;
}

// utf8proc's own sort takes quadratic time on a long run of marks.
void order_marks(CodePoints& points) {
  const auto rank = [](utf8proc_int32_t point) { return utf8proc_get_property(point)->combining_class; };
  for (auto run = points.begin(); run != points.end();) {
    const auto end = std::find_if(run, points.end(), [&](auto point) { return rank(point) == 0; });
    if (end - run > 1) std::stable_sort(run, end, [&](auto a, auto b) { return rank(a) < rank(b); });
    run = std::max(end, run + 1);
  }
}

}  // namespace

std::size_t valid_utf8_length(std::string_view bytes) {
  std::size_t length = 0;
  while (length < bytes.size()) {
    const Scan scan = scan_character(bytes.substr(length));
    if (!scan.whole) break;
    length += scan.length;
  }
  return length;
}

void check_utf8(std::string_view text) {
  if (const std::size_t valid = valid_utf8_length(text); valid < text.size()) {
    throw bad_input("the text is not UTF-8 (the byte {:#04x} at offset {}); convert it to UTF-8",
                    static_cast<unsigned char>(text[valid]), valid);
  }
}

std::string take_characters(std::string& bytes) {
  std::string characters;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const Scan scan = scan_character(rest);
    if (!scan.whole && scan.length == rest.size()) break;
    characters += scan.whole ? rest.substr(0, scan.length) : replacement_character;
    rest.remove_prefix(std::max<std::size_t>(scan.length, 1));
  }
  bytes.erase(0, bytes.size() - rest.size());
  return characters;
}

std::string to_nfc(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; }))
    return std::string(text);
  CodePoints points = decomposed(text);
  order_marks(points);

  // Composing stops before each U+11A7, which utf8proc would take for an empty Hangul final and drop.
  std::string composed;
  for (auto begin = points.begin(); begin != points.end();) {
    const auto end = std::find(begin + 1, points.end(), 0x11a7);
    std::for_each_n(
        begin, checked(utf8proc_normalize_utf32(&*begin, end - begin, nfc_options)), [&](auto point) {
          std::array<utf8proc_uint8_t, 4> bytes{};
          composed.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(point, bytes.data()));
        });
    begin = end;
  }
  return composed;
}

}  // namespace deltatune::text
