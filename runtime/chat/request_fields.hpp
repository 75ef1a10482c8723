// The options of a request in JSON, as the C API and the command line's files both spell them.
#pragma once

#include <optional>

#include "runtime/chat/field.hpp"
#include "runtime/sampling/decoding_options.hpp"

namespace deltatune::chat {

/// An object with no keys but the `known` ones.
Json parse_options(std::string_view json, std::initializer_list<std::string_view> known);

// Each gives nothing for a field that is absent.
std::optional<float> read_real(const Field& field);
std::optional<int> read_count(const Field& field);
std::vector<Token> read_ids(const Field& list);

/// One string, or an array of them.
std::vector<std::string> read_stop_strings(const Field& stop);

/// Checks the values' types, and leaves their ranges to `check_decoding`.
DecodingOptions read_decoding(const Field& request);

}  // namespace deltatune::chat
