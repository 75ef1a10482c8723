#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace deltatune::chat {

/// Finds the first stop string in a text that comes in pieces.
class StopStrings {
 public:
  /// One that is empty or not UTF-8 is bad input.
  explicit StopStrings(std::vector<std::string> stops);

  void push(std::string_view piece);

  [[nodiscard]] bool found() const { return found_; }

  /// The one that was found, or nothing.
  [[nodiscard]] std::string match() const { return found_ ? doubtful_ : ""; }

  /// How many bytes of the text surely come before any stop string.
  [[nodiscard]] std::size_t cleared() const { return cleared_; }

 private:
  std::vector<std::string> stops_;
  std::string doubtful_;  ///< The rest of the text, with which a stop string begins.
  std::size_t cleared_ = 0;
  bool found_ = false;
};

}  // namespace deltatune::chat
