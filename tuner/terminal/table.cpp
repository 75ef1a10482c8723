#include "tuner/terminal/table.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstddef>

namespace deltatune {
namespace {

constexpr std::string_view replacement_character = "\uFFFD";
constexpr std::string_view column_gap = "  ";

struct Cell {
  std::string text;
  std::size_t width = 0;
};

bool steers_the_terminal(utf8proc_int32_t code) {
  const utf8proc_property_t* property = utf8proc_get_property(code);
  const bool reorders =
      property->category == UTF8PROC_CATEGORY_CF && property->bidi_class != UTF8PROC_BIDI_CLASS_BN;
  return reorders || property->category == UTF8PROC_CATEGORY_CC ||
         property->category == UTF8PROC_CATEGORY_ZL || property->category == UTF8PROC_CATEGORY_ZP;
}

Cell make_cell(std::string_view text) {
  Cell cell;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    const bool shown = length > 0 && !steers_the_terminal(code);
    cell.text += shown ? text.substr(0, length) : replacement_character;
    cell.width += shown ? utf8proc_charwidth(code) : 1;
    text.remove_prefix(length > 0 ? length : 1);
  }
  return cell;
}

}  // namespace

std::string printable(std::string_view text) { return make_cell(text).text; }

std::string render_table(const Table& table) {
  std::vector<std::vector<Cell>> lines(1);
  std::vector<std::size_t> widths;
  widths.reserve(table.columns.size());
  for (const Column& column : table.columns) {
    widths.push_back(lines.front().emplace_back(make_cell(column.title)).width);
  }
  for (const auto& row : table.rows) {
    auto& line = lines.emplace_back();
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths.at(i) = std::max(widths.at(i), line.emplace_back(make_cell(row[i])).width);
    }
  }
  auto& rule = *lines.emplace(lines.begin() + 1);
  for (const std::size_t width : widths) rule.push_back({std::string(width, '-'), width});

  std::string rendered;
  for (const auto& line : lines) {
    std::string text;
    for (std::size_t i = 0; i < line.size(); ++i) {
      const std::string padding(widths[i] - line[i].width, ' ');
      text += table.columns[i].align == Align::left ? line[i].text + padding : padding + line[i].text;
      text += column_gap;
    }
    rendered += text.substr(0, text.find_last_not_of(' ') + 1) + '\n';
  }
  return rendered;
}

}  // namespace deltatune
