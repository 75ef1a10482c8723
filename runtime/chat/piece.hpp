#pragma once

#include <array>
#include <string>
#include <string_view>

namespace deltatune::chat {

inline constexpr std::string_view think_start = "<think>", think_end = "</think>";
inline constexpr std::string_view call_start = "<tool_call>", call_end = "</tool_call>";

/// The format's control tokens.
inline constexpr auto tags =
    std::to_array<std::string_view>({"<|im_start|>", "<|im_end|>", think_start, think_end, call_start,
                                     call_end, "<tool_response>", "</tool_response>"});

/// Some text, or one control token. The same letters as text are no tag.
struct Piece {
  [[nodiscard]] bool is(std::string_view tag) const { return is_tag && text == tag; }

  std::string text;
  bool is_tag = false;
};

}  // namespace deltatune::chat
