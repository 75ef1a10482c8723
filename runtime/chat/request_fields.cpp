#include "runtime/chat/request_fields.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/chat/json_text.hpp"
#include "runtime/chat/stop_strings.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::chat {
namespace {

Json number_in(const Field& field) {
  Json number = Json::parse(exact_json(*field.value), nullptr, false);
  if (!number.is_number()) throw field.refusal("give a number");
  return number;
}

/// A table writes 20.0 in a column that has empty cells.
template <class Integer>
std::optional<Integer> read_whole_number(const Field& field) {
  if (!field) return std::nullopt;
  constexpr Integer most = std::numeric_limits<Integer>::max();
  constexpr double exact_limit = 0x1p53;
  Json number = number_in(field);
  if (const double real = number;
      number.is_number_float() && real >= 0 && real < exact_limit && real == std::floor(real))
    number = static_cast<std::uint64_t>(real);
  if (!number.is_number_unsigned() || number.get<std::uint64_t>() > static_cast<std::uint64_t>(most))
    throw field.refusal(fmt::format("give a whole number from 0 to {}", most));
  return number.get<Integer>();
}

}  // namespace

Json parse_options(std::string_view json, std::initializer_list<std::string_view> known) {
  Json options = parse_json_exactly(json, "the options");
  if (!options.is_object()) throw Field{&options, "the options' JSON"}.refusal("give an object");
  for (const auto& [key, value] : options.get_ref<const Json::object_t&>()) {
    if (std::ranges::find(known, key) == known.end())
      throw bad_input("there is no option `{}`; give any of {}", excerpt(key, 40), fmt::join(known, ", "));
  }
  return options;
}

std::optional<float> read_real(const Field& field) {
  return field ? std::optional(number_in(field).get<float>()) : std::nullopt;
}

std::optional<int> read_count(const Field& field) { return read_whole_number<int>(field); }

std::vector<Token> read_ids(const Field& list) {
  if (!list) return {};
  if (!list.value->is_array()) throw list.refusal("give an array of token ids");
  std::vector<Token> ids;
  for (const Json& id : *list.value) {
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() > std::numeric_limits<Token>::max()) {
      throw bad_input("entry {} of `{}`, {}, is not a token id; give whole numbers such as 7", ids.size() + 1,
                      list.path, excerpt(exact_json(id), 40));
    }
    ids.push_back(id.get<Token>());
  }
  return ids;
}

std::vector<std::string> read_stop_strings(const Field& stop) {
  if (!stop) return {};
  std::vector<std::string> strings;
  for (const Json& each : *stop.value) strings.push_back(Field{&each, stop.path}.string());
  const StopStrings checked(strings);
  return strings;
}

DecodingOptions read_decoding(const Field& request) {
  return {.temperature = read_real(request.at("temperature")),
          .top_p = read_real(request.at("top_p")),
          .min_p = read_real(request.at("min_p")),
          .repetition_penalty = read_real(request.at("repetition_penalty")),
          .presence_penalty = read_real(request.at("presence_penalty")),
          .frequency_penalty = read_real(request.at("frequency_penalty")),
          .top_k = read_count(request.at("top_k")),
          .seed = read_whole_number<std::uint64_t>(request.at("seed"))};
}

}  // namespace deltatune::chat
