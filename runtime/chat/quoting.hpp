#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace deltatune::chat {

/// Follows Markdown as it is written, to tell an example from what is meant.
class Quoting {
 public:
  void push(std::string_view text);

  /// Whether what comes next is in a code block, a code span, a block quote or quotation marks.
  [[nodiscard]] bool is_open() const;

 private:
  void end_line();

  std::string line_;      ///< As far as it has come.
  std::string fence_;     ///< That of the code block that is open before this line.
  std::size_t span_ = 0;  ///< The backticks of the code span that is open before this line.
};

}  // namespace deltatune::chat
