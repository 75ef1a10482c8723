#include "runtime/model/config_fields.hpp"

#include <algorithm>
#include <array>

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {

bool names_a_weight_transform(std::string_view key) {
  return std::ranges::any_of(
      std::array{"hadamard", "quarot", "spinquant", "rotation", "rotated", "transform_config"},
      [name = lower_case(key)](const char* word) { return name.find(word) != std::string::npos; });
}

Json read_settings(const std::filesystem::path& file) {
  constexpr std::size_t max_bytes = 16 << 20;
  Json settings = parse_json(with_null_for_non_finite(read_text(file, max_bytes)), file.string());
  if (!settings.is_object()) throw bad_input("{}: it must hold a JSON object", file.string());
  return settings;
}

const Json* ConfigFields::find(const char* key) const {
  const std::string whole_key = prefix_ + key;
  for (const Json* scope : scopes_) {
    if (scope->contains(whole_key) && !(*scope)[whole_key].is_null()) return &(*scope)[whole_key];
  }
  return nullptr;
}

double ConfigFields::number(const char* key, double low, double high, std::optional<double> usual) const {
  const Json* value = find(key);
  if (value == nullptr && usual) return *usual;
  if (value == nullptr) throw bad_input("{}: {} is missing", origin_, prefix_ + key);
  if (value->is_number() && value->get<double>() >= low && value->get<double>() <= high) return *value;
  throw refusal(key, fmt::format("it must be a number from {} to {}", low, high));
}

int ConfigFields::whole(const char* key, int low, int high, std::optional<double> usual) const {
  const double value = number(key, low, high, usual);
  if (value != static_cast<int>(value)) throw refusal(key, "it must be a whole number");
  return static_cast<int>(value);
}

int ConfigFields::multiple_of(const char* key, int limit, const char* other_key) const {
  const int value = size(key, limit), other = size(other_key, limit);
  if (value % other != 0)
    throw refusal(key, fmt::format("it must be a multiple of {}, which is {}", prefix_ + other_key, other));
  return value;
}

void ConfigFields::collect_ids(const char* key, std::vector<int>& ids) const {
  const Json* given = find(key);
  if (given == nullptr) return;
  for (const Json& id : *given) {  // A lone number iterates as itself.
    if (!id.is_number_integer() || id.get<double>() < 0 || id.get<double>() > max_count) {
      throw refusal(key, "it must be a token id or a list of them");
    }
    ids.push_back(id);
  }
}

void ConfigFields::expect(const char* key, std::initializer_list<Json> supported) const {
  const Json* value = find(key);
  if (value != nullptr && std::find(supported.begin(), supported.end(), *value) == supported.end()) {
    throw refusal(key, fmt::format("only {} is supported", supported.begin()->dump()));
  }
}

Error ConfigFields::refusal(const char* key, std::string_view reason) const {
  const Json* value = find(key);
  return refusal(key, value == nullptr ? Json() : *value, reason);
}

Error ConfigFields::refusal(const char* key, const Json& value, std::string_view reason) const {
  const std::string shown = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  return bad_input("{}: {} is {}: {}", origin_, prefix_ + key, excerpt(shown), reason);
}

}  // namespace deltatune
