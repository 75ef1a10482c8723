#include "runtime/chat/python_text.hpp"

#include <algorithm>
#include <array>

namespace deltatune::chat {
namespace {

constexpr auto spaces = std::to_array<std::string_view>(
    {" ",      "\n",     "\t",     "\v",     "\f",     "\r",     "\x1c",   "\x1d",   "\x1e",   "\x1f",
     "\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
     "\u2007", "\u2008", "\u2009", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"});

}  // namespace

std::string_view lstrip(std::string_view text) {
  while (true) {
    const auto* space = std::ranges::find_if(spaces, [&](auto each) { return text.starts_with(each); });
    if (space == spaces.end()) return text;
    text.remove_prefix(space->size());
  }
}

std::string_view rstrip(std::string_view text) {
  while (true) {
    const auto* space = std::ranges::find_if(spaces, [&](auto each) { return text.ends_with(each); });
    if (space == spaces.end()) return text;
    text.remove_suffix(space->size());
  }
}

}  // namespace deltatune::chat
