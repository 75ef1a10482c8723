#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace deltatune {

enum class Align { left, right };

struct Column {
  std::string title;
  Align align = Align::left;
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;  ///< A row may stop short of the last column.
};

/// Titles, a rule and the rows, aligned by the width that they take on screen. Cells are made printable.
std::string render_table(const Table& table);

/// Valid UTF-8 on one line, with nothing that a terminal would obey: such characters become U+FFFD.
std::string printable(std::string_view text);

}  // namespace deltatune
