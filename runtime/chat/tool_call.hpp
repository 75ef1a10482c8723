#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/chat/messages.hpp"

namespace deltatune::chat {

/// Whether what follows a <tool_call> so far can still turn out to be a call.
bool may_begin_call(std::string_view text);

/// Whether its last function has its closing tag, so that nothing was cut short.
bool ends_function(std::string_view text);

/// The calls in what the model wrote between <tool_call> and </tool_call>. None if any part is malformed, or
/// if it is in doubt where an argument ends.
std::vector<Call> parse_tool_calls(std::string_view text, const Json& tools);

/// More of a call. One with a name begins the next call, whether or not the last was completed.
struct CallDelta {
  std::string name;
  std::string arguments;  ///< Those of a complete call add up to its JSON object.
  bool completes = false;
};

/// Turns the first call of a block into JSON while the model writes it. It gives only what `parse_tool_calls`
/// will agree with, should it accept the block.
class PartialCall {
 public:
  /// What is new, if anything. `block` only grows.
  std::optional<CallDelta> advance(std::string_view block, const Json& tools);

  /// All that is left of the call, once it has been parsed.
  [[nodiscard]] CallDelta rest_of(const Call& call) const;

 private:
  bool open_parameter(std::string_view block);
  bool read_value(std::string_view block, const Json& parameters);

  std::string name_, json_;
  std::optional<std::string> parameter_;  ///< The one whose value is being read.
  std::size_t position_ = 0;              ///< In the block. All before it is in `json_`.
  bool in_string_ = false;                ///< The value's opening quote has been given.
};

}  // namespace deltatune::chat
