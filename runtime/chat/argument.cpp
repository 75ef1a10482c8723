#include "runtime/chat/argument.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "runtime/chat/field.hpp"
#include "runtime/chat/json_text.hpp"
#include "runtime/chat/python_text.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::chat {
namespace {

/// Whether `enum` and `const` ask for one of their values, or only for its type.
enum class Match { value, type };

std::string_view json_type_of(const Json& value) { return value.is_binary() ? "number" : value.type_name(); }

bool has_type(const Json& value, const Json& type) {
  const std::string name = type.is_string() ? lower_case(type.get<std::string>()) : "";
  return (name == "integer" ? "number" : name == "str" ? "string" : name) == json_type_of(value);
}

bool any_entry(const Json& entries, const auto& test) {
  return std::any_of(entries.begin(), entries.end(), test);  // A lone value iterates as itself.
}

/// Null unless the schema has a `$ref` that points into `root`.
const Json* referent(const Json& schema, const Json& root) try {
  const Json* reference = member(schema, "$ref");
  if (reference == nullptr || !reference->get<std::string>().starts_with('#')) return nullptr;
  return &root.at(Json::json_pointer(reference->get<std::string>().substr(1)));
} catch (const Json::exception&) {
  return nullptr;
}

/// The keywords of JSON Schema that bear on a value's type.
class TypeCheck {
 public:
  TypeCheck(const Json& root, const Json& value, Match match) : root_(root), value_(value), match_(match) {}

  bool passes(const Json& schema) {
    if (--visits_left_ < 0 || (value_.is_null() && schema.contains("nullable") && schema["nullable"] == true))
      return true;
    const auto each = [&](const Json& branch) { return passes(branch); };
    const auto is_listed = [&](const Json& entry) {
      return match_ == Match::type ? json_type_of(entry) == json_type_of(value_)
                                   : python_json(entry) == python_json(value_);
    };
    const auto has_one = [&](const char* keyword, const auto& test) {
      const Json* entries = member(schema, keyword);
      return entries == nullptr || any_entry(*entries, test);
    };
    const Json *target = referent(schema, root_), *all = member(schema, "allOf");
    return has_one("type", [&](const Json& type) { return has_type(value_, type); }) &&
           has_one("enum", is_listed) && (!schema.contains("const") || is_listed(schema["const"])) &&
           has_one("anyOf", each) && has_one("oneOf", each) &&
           (all == nullptr || std::all_of(all->begin(), all->end(), each)) &&
           (target == nullptr || passes(*target));
  }

 private:
  const Json &root_, &value_;
  Match match_;
  int visits_left_ = 512;  ///< References may form a cycle.
};

/// What the parameters say of one property, in themselves or in any schema that they are made of.
std::vector<const Json*> property_schemas(const Json& parameters, std::string_view name) {
  std::vector<const Json*> named, additional, pending{&parameters};
  for (std::set<const Json*> seen{nullptr}; !pending.empty();) {
    const Json* schema = pending.back();
    pending.pop_back();
    if (!seen.insert(schema).second) continue;
    if (const Field property = Field{schema}.at("properties").at(name)) named.push_back(property.value);
    if (const Json* rest = member(*schema, "additionalProperties")) additional.push_back(rest);
    pending.push_back(referent(*schema, parameters));
    for (const char* keyword : {"allOf", "anyOf", "oneOf"}) {
      if (const Json* branches = member(*schema, keyword)) {
        for (const Json& branch : *branches) pending.push_back(&branch);
      }
    }
  }
  return named.empty() ? additional : named;
}

/// JSON, or the words that Qwen3.5's template has from Python.
std::optional<Json> literal_in(std::string_view word) try {
  if (word == "None") return Json();
  if (word == "True" || word == "False") return Json(word == "True");
  return parse_json_exactly(word, "an argument");
} catch (const Error&) {
  return std::nullopt;
}

constexpr const char* unlisted_string = "a string that no enum lists";

bool any_allows(const std::vector<const Json*>& schemas, const Json& parameters, const Json& value,
                Match match) {
  return schemas.empty() || std::ranges::any_of(schemas, [&](const Json* schema) {
           return TypeCheck(parameters, value, match).passes(*schema);
         });
}

}  // namespace

bool stays_a_string(std::string_view name, std::string_view beginning, const Json& parameters) {
  const std::string_view word = strip(beginning);
  if (word.size() > std::string_view("false").size() && word.find_first_of("{[\"-0123456789") != 0 &&
      !word.starts_with("\uFEFF"))
    return true;
  const std::vector<const Json*> schemas = property_schemas(parameters, name);
  return any_allows(schemas, parameters, unlisted_string, Match::value) &&
         !any_allows(schemas, parameters, nullptr, Match::value);
}

Json read_argument(std::string_view name, std::string_view text, const Json& parameters) {
  Json string(text);
  const std::optional<Json> literal = literal_in(strip(text));
  if (!literal) return string;

  const std::vector<const Json*> schemas = property_schemas(parameters, name);
  const auto allows = [&](const Json& value, Match match = Match::value) {
    return any_allows(schemas, parameters, value, match);
  };
  const bool takes_any_string = allows(unlisted_string);
  const bool is_untyped =
      takes_any_string && allows(nullptr) && allows(0) && allows(false) && allows(Json::array());
  if (is_untyped) return literal->is_string() ? string : *literal;
  if (literal->is_null() && takes_any_string && allows(nullptr)) return nullptr;
  for (const Match match : {Match::value, Match::type}) {
    if (allows(string, match)) return string;
    if (allows(*literal, match)) return *literal;
  }
  return *literal;
}

}  // namespace deltatune::chat
