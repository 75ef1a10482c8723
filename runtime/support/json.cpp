#include "runtime/support/json.hpp"

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"

namespace deltatune {

Json parse_json(std::string_view text, std::string_view origin) {
  const auto limit_depth = [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > max_json_depth) throw bad_input("{}: nested deeper than {} levels", origin, max_json_depth);
    return true;
  };
  try {
    return Json::parse(text, limit_depth);
  } catch (const Json::exception& error) {
    throw bad_input("{}: not valid JSON: {}", origin, error.what());
  }
}

Json read_json(const std::filesystem::path& path, std::size_t max_bytes) {
  return parse_json(read_file(path, max_bytes), path.string());
}

}  // namespace deltatune
