#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace deltatune::text {

/// Cuts text before and after each match of a regular expression.
class Splitter {
 public:
  Splitter(std::string_view pattern, std::string_view origin);

  /// `text` must be valid UTF-8. No piece is empty, and together they are the text.
  void split(std::string_view text, const std::function<void(std::string_view)>& take) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace deltatune::text
