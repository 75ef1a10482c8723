#include "runtime/text/outline.hpp"

#include <vector>

#include "runtime/support/errors.hpp"
#include "runtime/support/json_events.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::text {
namespace {

constexpr int max_outline_values = 1 << 20;

struct OutlineBuilder : JsonEvents<OutlineBuilder> {
  struct Container {
    Json value;
    std::string key;  // Of the member being read.
  };

  bool start_array(std::size_t /*size*/) { return descend(Json::value_t::array); }
  bool start_object(std::size_t /*size*/) { return descend(Json::value_t::object); }
  bool end_array() { return ascend(); }
  bool end_object() { return ascend(); }

  bool key(const std::string& name) {
    open.back().key = name;
    return true;
  }

  bool descend(Json::value_t type) {
    limit_depth(open.size());
    open.push_back({type});
    return true;
  }

  bool ascend() {
    Json closed = std::move(open.back().value);
    open.pop_back();
    return add(std::move(closed));
  }

  bool add(Json value) {
    auto& [parent, name] = open.back();
    const std::string_view section =
        open.size() >= 4 && open[1].key == "model" ? open[2].key : std::string_view();
    if (open.size() == 4 && section == "vocab" && parent.is_object()) {
      take_token(name, value);
    } else if (open.size() == 4 && section == "merges" && parent.is_array()) {
      take_merge(value);
    } else if (const bool is_half =
                   open.size() == 5 && section == "merges" && parent.size() < 2 && value.is_string();
               !is_half && ++kept > max_outline_values) {
      throw bad_input("{}: more than {} values beside the vocabulary and the merges", origin,
                      max_outline_values);
    } else if (parent.is_array()) {
      parent.push_back(std::move(value));
    } else {
      parent.get_ref<Json::object_t&>().emplace_back(name, std::move(value));
    }
    return true;
  }

  const std::function<void(const std::string&, const Json&)>& take_token;
  const std::function<void(const Json&)>& take_merge;
  std::vector<Container> open{{Json::array()}};  // The first only receives the document.
  int kept = 0;
};

}  // namespace

Json parse_outline(std::string_view json, std::string_view origin,
                   const std::function<void(const std::string&, const Json&)>& take_token,
                   const std::function<void(const Json&)>& take_merge) {
  refuse_lfs_pointer(json, origin);
  OutlineBuilder builder{{origin}, take_token, take_merge};
  if (!Json::sax_parse(json, &builder)) throw bad_input("{}: not valid JSON", origin);
  return std::move(builder.open.front().value.front());
}

}  // namespace deltatune::text
