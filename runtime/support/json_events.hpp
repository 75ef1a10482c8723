#pragma once

#include <string>
#include <string_view>

#include "runtime/support/errors.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {

/// What all receivers of the JSON parser's events do alike. Each plain value goes to `Builder::add`.
template <class Builder>
struct JsonEvents {  // NOLINT(bugprone-crtp-constructor-accessibility): it is used as an aggregate.
  std::string_view origin;

  bool null() { return pass_on(nullptr); }
  bool boolean(bool value) { return pass_on(value); }
  bool number_integer(Json::number_integer_t value) { return pass_on(value); }
  bool number_unsigned(Json::number_unsigned_t value) { return pass_on(value); }
  bool number_float(Json::number_float_t value, const std::string& /*text*/) { return pass_on(value); }
  bool string(const std::string& value) { return pass_on(value); }
  static bool binary(const Json::binary_t& /*value*/) { return false; }

  [[nodiscard]] bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                                 const Json::exception& error) const {
    const std::string_view what = error.what();  // Such as "[json.exception.parse_error.101] parse error..."
    throw bad_input("{}: not valid JSON: {}", origin, excerpt(what.substr(what.find(' ') + 1), 240));
  }

  void limit_depth(std::size_t open_containers) const {
    if (open_containers > max_json_depth)
      throw bad_input("{}: nested deeper than {} levels", origin, max_json_depth);
  }

 private:
  bool pass_on(Json value) { return static_cast<Builder*>(this)->add(std::move(value)); }
};

}  // namespace deltatune
