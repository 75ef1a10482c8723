#include "tuner/page/phrases.hpp"

#include <fmt/core.h>

#include <array>

#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

/// Three significant digits, in the largest of `units`, each a thousand of the one before, that leaves 1 or
/// more.
std::string scaled(double value, const std::array<std::string_view, 4>& units) {
  std::size_t unit = 0;
  for (; unit + 1 < units.size() && value >= 999.5; ++unit) value /= 1000;
  const int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f}{}", value, decimals, units.at(unit));
}

std::string_view entity_of(char character) {
  switch (character) {
    case '&':
      return "&amp;";
    case '<':
      return "&lt;";
    case '>':
      return "&gt;";
    case '"':
      return "&quot;";
    case '\'':
      return "&#39;";
    default:
      return {};
  }
}

}  // namespace

std::string duration_text(double seconds) { return scaled(seconds * 1e9, {" ns", " us", " ms", " s"}); }

std::string quantity_text(double value) { return scaled(value, {"", "k", "M", "G"}); }

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char& character : printable(text)) {
    const std::string_view entity = entity_of(character);
    escaped += entity.empty() ? std::string_view(&character, 1) : entity;
  }
  return escaped;
}

}  // namespace deltatune
