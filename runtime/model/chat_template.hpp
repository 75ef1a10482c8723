#pragma once

#include <map>
#include <optional>
#include <string>

#include "deltatune/error.hpp"
#include "runtime/model/folder.hpp"

namespace deltatune {

/// A checkpoint's template, as Jinja source.
struct ChatTemplate {
  std::string source;                                 ///< Empty if it has none.
  std::string tool_use_source;                        ///< Some have another for chats with tools.
  std::map<std::string, std::string> special_tokens;  ///< The variables such as eos_token.
  std::optional<Error> unreadable;                    ///< Deferred, so that the model still loads.
};

/// From wherever transformers keeps it.
ChatTemplate read_chat_template(const Folder& folder);

}  // namespace deltatune
