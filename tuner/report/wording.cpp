#include "tuner/report/wording.hpp"

#include <fmt/core.h>

#include <cctype>
#include <cmath>

namespace deltatune {
namespace {

/// Whether Markdown could take the character as markup, a formula, an emoji or the start of a link.
bool is_markup(std::string_view text, std::size_t at) {
  const auto in_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  switch (text[at]) {
    case '_':
      return !in_word(at - 1) || !in_word(at + 1);
    case '.':
      return text.substr(0, at).ends_with("www");
    case ':':
      return !text.substr(at).starts_with(": ");
    default:
      return std::string_view("\\`*[]|~$#@").find(text[at]) != std::string_view::npos;
  }
}

}  // namespace

std::string generation(const std::string& sm) {
  return sm.empty() || sm.starts_with("sm_") ? sm : "sm_" + sm;
}

std::string emulation_mark(const std::string& emulated) {
  return emulated.empty() ? "" : fmt::format(" (emulating {})", generation(emulated));
}

std::string emulation_mark(const Results& results) { return emulation_mark(results.fact("emulated")); }

std::string ratio_text(const Change& change) {
  if (!change.has_ratio()) return "";
  const double ratio = change.ratio;
  if (std::isinf(ratio)) return "from 0";
  return ratio >= 2 ? quantity_text(ratio) + 'x'
                    : fmt::format("{:+.1f}%", std::round(1000 * (ratio - 1)) / 10 + 0.0);
}

std::string cell_text(const ComparedCell& cell) {
  if (!cell.benchmark) return cell.baseline ? "missing" : "-";
  if (cell.benchmark->failed) return "error";
  return cell.benchmark->time ? duration_text(cell.benchmark->time->seconds) : "skipped";
}

std::string escape_markdown(std::string_view text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_markup(text, i)) escaped += '\\';
    escaped += text[i];
  }
  return escape_html(escaped);
}

}  // namespace deltatune
