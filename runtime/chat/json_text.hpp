// Writes what parse_json_exactly has read.
#pragma once

#include <string>

#include "runtime/support/json.hpp"

namespace deltatune::chat {

/// Without spaces, and each number as it was written.
std::string exact_json(const Json& value);

/// As Python's json.dumps(value, ensure_ascii=False), and so as a template writes it.
std::string python_json(const Json& value);

}  // namespace deltatune::chat
