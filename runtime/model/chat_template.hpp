#pragma once

#include <string>

#include "runtime/model/folder.hpp"

namespace deltatune {

/// The Jinja source in chat_template.jinja, or else in tokenizer_config.json. Empty if none can be read,
/// which must not keep a model from its other uses.
std::string read_chat_template(const Folder& folder);

}  // namespace deltatune
