#pragma once

#include <nlohmann/json.hpp>

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace deltatune {

/// Keeps the order of keys, so that written files are stable. Lookup is linear in an object's size.
using Json = nlohmann::ordered_json;

constexpr int max_json_depth = 64;

/// Takes about linear time. Accepts a BOM and CRLF; of a repeated key, the last value counts.
/// Errors are bad input and begin with `origin`, usually a file's name.
Json parse_json(std::string_view text, std::string_view origin);
Json read_json(const std::filesystem::path& path, std::size_t max_bytes = 16 << 20);

/// For documents that are passed on. A number that a double would round or respell is kept as a binary value
/// that holds its characters.
Json parse_json_exactly(std::string_view text, std::string_view origin);

/// Python and Google Benchmark write NaN and Infinity as bare words, which JSON does not have.
std::string with_null_for_non_finite(std::string_view text);

}  // namespace deltatune
