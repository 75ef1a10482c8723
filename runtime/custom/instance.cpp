#include "runtime/custom/instance.hpp"

#include <fmt/format.h>

#include <array>

#include "runtime/support/errors.hpp"

namespace deltatune::custom {
namespace {

Json json_of(const Extent& extent) { return {extent.x, extent.y, extent.z}; }

Extent extent_in(const Json& json) {
  const auto [x, y, z] = json.get<std::array<std::int64_t, 3>>();
  return {x, y, z};
}

}  // namespace

Instance instance_of(const Kernel& kernel, const Config& config) {
  if (!kernel.launch)
    throw bad_input("kernel {} has no launch function to give its grid and block", kernel.name);
  if (kernel.preamble) return {config, kernel.preamble(config), kernel.launch(config)};
  std::string macros;
  for (const auto& [name, value] : config.values)
    macros += fmt::format("#define {} {}\n", name, text_of(value));
  return {config, macros, kernel.launch(config)};
}

std::string text_of(const Value& value) {
  if (const auto* real = std::get_if<double>(&value)) return Json(*real).dump();  // 2.0 must not become 2.
  return std::visit([](const auto& each) { return fmt::to_string(each); }, value);
}

std::string label_of(const Kernel& kernel) {
  return kernel.size.empty() ? kernel.name : fmt::format("{}/{}", kernel.name, fmt::join(kernel.size, "x"));
}

Value value_in(const Json& json) {
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  return json.get<std::string>();
}

void to_json(Json& json, const Config& config) {
  json = Json::object();
  for (const auto& [name, value] : config.values)
    json[name] = std::visit([](const auto& each) { return Json(each); }, value);
}

void from_json(const Json& json, Config& config) {
  config.values.clear();
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>())
    config.values.emplace_back(name, value_in(value));
}

void from_json(const Json& json, Launch& launch) {
  launch = {extent_in(json.at("grid")), extent_in(json.at("block")), json.at("shared_bytes")};
}

void to_json(Json& json, const Instance& instance) {
  json = {{"knobs", instance.config},
          {"preamble", instance.preamble},
          {"grid", json_of(instance.launch.grid)},
          {"block", json_of(instance.launch.block)},
          {"shared_bytes", instance.launch.shared_bytes}};
}

void from_json(const Json& json, Instance& instance) {
  instance = {json.at("knobs").get<Config>(), json.at("preamble"), json.get<Launch>()};
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace deltatune::custom
