#include <algorithm>
#include <charconv>
#include <tuple>

#include "runtime/profile/profile.hpp"
#include "runtime/support/json.hpp"

namespace deltatune {
namespace {

/// No measurement is good to more than four digits.
Json rounded(std::optional<double> amount) {
  if (!amount) return nullptr;
  const std::string text = fmt::format("{:.4g}", *amount);
  std::from_chars(text.data(), text.data() + text.size(), *amount);
  return *amount;
}

Json unless_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

/// To the reader, null is absent.
Json member_or(const Json& object, const char* name, const Json& absent) {
  return object.contains(name) && !object[name].is_null() ? object[name] : absent;
}

/// Sets the fields, removes those that are null, and leaves the object's other keys alone.
void overlay(Json& object, const Json& fields) {
  for (const auto& field : fields.items()) {
    object[field.key()] = field.value();
    if (field.value().is_null()) object.erase(field.key());
  }
}

Json fields_of(const Load& load, const std::string& prefix = "") {
  const auto if_known = [](double amount) { return amount > 0 ? rounded(amount) : Json(); };
  return {{prefix + "megahertz", if_known(load.megahertz)}, {prefix + "watts", if_known(load.watts)}};
}

Json with_loads(Json fields, const Load& load, const Load& default_load) {
  fields.update(fields_of(load));
  fields.update(fields_of(default_load, "default_"));
  return fields;
}

Json fields_of(const RunnerUp& runner_up) {
  Json fields{{"variant", runner_up.choice.variant}, {"knobs", runner_up.choice.knobs}};
  overlay(fields, {{"algorithm", unless_empty(runner_up.choice.algorithm)}, {"ms", rounded(runner_up.ms)}});
  overlay(fields, fields_of(runner_up.load));
  return fields;
}

Json fields_of(const Key& key, const Entry& entry) {
  return {{"operation", operation_of(key)},
          {"tokens", key.tokens},
          {"context", key.context},
          {"variant", entry.choice.variant},
          {"knobs", entry.choice.knobs},
          {"algorithm", unless_empty(entry.choice.algorithm)},
          {"cublas", unless_empty(entry.cublas)},
          {"ms", rounded(entry.ms)},
          {"default_ms", rounded(entry.default_ms)},
          {"error", rounded(entry.error)},
          {"decision", unless_empty(entry.decision)},
          {"confirmed", entry.confirmed},
          {"candidates", entry.candidates},
          {"measured", entry.measured},
          {"rejected", entry.rejected},
          {"runner_up", entry.runner_up ? fields_of(*entry.runner_up) : Json()},
          {"source_hash", unless_empty(entry.source_hash)},
          {"search_hash", unless_empty(entry.search_hash)},
          {"release", unless_empty(entry.release)}};
}

Json fields_of(const PassSize& size, const PassTime& time) {
  return {{"tokens", size.tokens},
          {"context", size.context},
          {"sequences", size.sequences > 1 ? Json(size.sequences) : Json()},
          {"weights", unless_empty(size.weights)},
          {"ms", rounded(time.ms)},
          {"default_ms", rounded(time.default_ms)}};
}

/// Where an entry or a pass belongs in its list. Operations of later releases come last.
std::tuple<bool, Key, std::string, double, double, double> place_of(const Json& item) {
  const auto number = [&](const char* name) {
    return item.contains(name) && item[name].is_number() ? item[name].get<double>() : 0;
  };
  const auto text = [&](const char* name) {
    return item.contains(name) && item[name].is_string() ? item[name].get<std::string>() : "";
  };
  const auto key = parse_entry_operation(text("operation"));
  const double sequences = key ? 1 : std::max(1.0, number("sequences"));
  return {!key,      key.value_or(Key()), key ? "" : text("weights"),
          sequences, number("context"),   number("tokens")};
}

void put_in_order(Json& list, const Json& fields) {
  if (list.is_null()) list = Json::array();
  const auto place = place_of(fields);
  auto item = std::find_if(list.begin(), list.end(), [&](const Json& old) { return place_of(old) == place; });
  if (item == list.end()) {
    const auto later = [&](const Json& other) { return place_of(other) > place; };
    item = list.insert(std::find_if(list.begin(), list.end(), later), Json::object());
  }
  overlay(*item, fields);
}

void remove_from(Json& list, const Json& fields) {
  if (!list.is_array()) list = Json::array();
  std::erase_if(list.get_ref<Json::array_t&>(),
                [place = place_of(fields)](const Json& item) { return place_of(item) == place; });
}

/// They are measured together, so they replace all that these weights had.
void put_rounds(Json& list, const std::string& weights, const std::vector<RoundCost>& costs) {
  if (!list.is_array()) list = Json::array();
  std::erase_if(list.get_ref<Json::array_t&>(),
                [&](const Json& item) { return member_or(item, "weights", "") == weights; });
  for (const auto& [kind, ms, step_ms] : costs) {
    overlay(list.emplace_back(Json::object()), {{"weights", unless_empty(weights)},
                                                {"sequences", kind.sequences},
                                                {"drafter", name_of(kind.drafter)},
                                                {"depth", kind.depth},
                                                {"ms", rounded(ms)},
                                                {"step_ms", rounded(step_ms)}});
  }
}

Json& section_for(Json& models, const ModelShape& shape) {
  for (Json& model : models) {
    const auto agrees = [&](const Dimension& each) {
      return member_or(model["shape"], each.name, 0) == shape.*each.value;
    };
    if (std::ranges::all_of(speed_dimensions, agrees)) return model;
  }
  Json& model = models.emplace_back();
  for (const Dimension& each : speed_dimensions) {
    if (each.is_in(shape)) model["shape"][each.name] = shape.*each.value;
  }
  model["passes"] = Json::array();
  model["entries"] = Json::array();
  return model;
}

}  // namespace

std::string merge_profile(std::string_view earlier, const Profile& news) {
  Json document = earlier.empty() ? Json::object() : parse_json(earlier, "the profile");
  document["format_version"] = profile_format_version;
  if (news.objective != Objective::time) document["objective"] = name_of(news.objective);
  overlay(document["device"],
          {{"name", news.card.name},
           {"sm", news.card.sm},
           {"target_sm", news.card.target_sm},
           {"emulated", news.card.emulated},
           {"multiprocessors", news.card.multiprocessors > 0 ? Json(news.card.multiprocessors) : Json()}});
  overlay(document["toolchain"], {{"driver", news.toolchain.driver},
                                  {"compiler", news.toolchain.compiler},
                                  {"cublas", news.toolchain.cublas}});
  document.emplace("models", Json::array());
  for (const ModelProfile& model : news.models) {
    Json& section = section_for(document["models"], model.shape);
    for (const PassSize& size : model.removed_passes)
      remove_from(section["passes"], fields_of(size, PassTime()));
    for (const auto& [key, entry] : model.entries)
      put_in_order(section["entries"], with_loads(fields_of(key, entry), entry.load, entry.default_load));
    for (const auto& [size, time] : model.passes)
      put_in_order(section["passes"], with_loads(fields_of(size, time), time.load, time.default_load));
    for (const auto& [weights, costs] : model.rounds) put_rounds(section["rounds"], weights, costs);
  }
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace deltatune
