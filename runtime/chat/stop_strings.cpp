#include "runtime/chat/stop_strings.hpp"

#include <algorithm>

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"
#include "runtime/text/unicode.hpp"

namespace deltatune::chat {

StopStrings::StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {
  for (const std::string& stop : stops_) {
    if (stop.empty()) throw bad_input("a stop string is empty; leave it out");
    if (text::valid_utf8_length(stop) < stop.size())
      throw bad_input("the stop string '{}' is not UTF-8; convert it to UTF-8", excerpt(stop));
  }
}

// Byte by byte, so that the outcome does not depend on where tokens end.
void StopStrings::push(std::string_view piece) {
  const auto may_begin_a_stop = [&] {
    return std::ranges::any_of(stops_, [&](const std::string& stop) { return stop.starts_with(doubtful_); });
  };
  for (; !piece.empty() && !found_; piece.remove_prefix(1)) {
    doubtful_ += piece.front();
    std::size_t longest = 0;
    for (const std::string& stop : stops_) {
      if (doubtful_.ends_with(stop)) longest = std::max(longest, stop.size());
    }
    found_ = longest > 0;
    while (doubtful_.size() > longest && (found_ || !may_begin_a_stop())) {
      doubtful_.erase(0, 1);
      ++cleared_;
    }
  }
}

}  // namespace deltatune::chat
