// The one reader of the text that people give: prompt files, batches and a chat's input.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/support/text.hpp"

namespace deltatune {

constexpr std::size_t max_prompt_bytes = 16 << 20;

/// Gives the bytes that are at hand, and none at the end.
using ByteSource = std::function<std::string()>;

/// Of a file or a pipe. More than `max_bytes` is bad input.
ByteSource bytes_of_file(const std::string& file, std::size_t max_bytes);
ByteSource bytes_of_standard_input();

/// Gives each line as soon as it is whole, in UTF-8, with LF for CRLF and CR.
class LineReader {
 public:
  LineReader(ByteSource source, const std::string& origin);

  /// With its line end, if it has one. A line that is too long or no text is bad input, and the reader can go
  /// on after it.
  std::optional<std::string> next();

  /// Of the last line, as "FILE: line 3".
  [[nodiscard]] std::string place() const;

 private:
  bool fill();

  ByteSource source_;  ///< Empty after the end.
  std::string origin_;
  TextDecoder decoder_;
  std::string buffer_;
  std::size_t taken_ = 0;
  bool after_cr_ = false;
  bool in_long_line_ = false;
  int number_ = 0;
};

/// All of a file's lines, which are one prompt.
std::string read_prompt_file(const std::string& file);

}  // namespace deltatune
