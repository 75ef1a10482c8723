#include "runtime/custom/instance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <sstream>

#include "runtime/custom/geometry.hpp"
#include "runtime/custom/signature.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::custom {
namespace {

Json json_of(const Extent& extent) { return {extent.x, extent.y, extent.z}; }

Extent extent_in(const Json& json) {
  const auto [x, y, z] = json.get<std::array<std::int64_t, 3>>();
  return {x, y, z};
}

std::string macros_of(const Config& config) {
  std::string macros;
  for (const auto& [name, value] : config.values)
    macros += fmt::format("#define {} {}\n", name, text_of(value));
  return macros;
}

/// The macros come before any code, which begins at a #line.
std::pair<std::multiset<std::string>, std::string> parts_of(const std::string& preamble) {
  const std::size_t code = std::min(preamble.find("#line"), preamble.size());
  std::multiset<std::string> macros;
  std::istringstream lines(preamble.substr(0, code));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("#define grid_size_")) macros.insert(line);
  }
  return {macros, preamble.substr(code)};
}

}  // namespace

Instance instance_of(const Kernel& kernel, const Source& source, const Config& config) {
  if (!kernel.launch)
    throw bad_input("kernel {} has no launch function to give its grid and block", kernel.name);
  Instance instance{config, kernel.preamble ? kernel.preamble(config) : macros_of(config),
                    kernel.launch(config)};
  const auto [grid, shared_bytes] = Geometry(instance.launch, kernel.size_names, config).at(kernel.size);
  instance.launch.grid = grid;
  instance.launch.shared_bytes = shared_bytes;
  if (source.scan && source.scan->depends_on(instance.preamble)) {
    HeaderScan scan = *source.scan;
    instance.preamble = scan.take(instance.preamble);
    instance.headers = scan.headers();
    std::erase_if(instance.headers, [&](const auto& each) { return source.headers.contains(each.first); });
  }
  return instance;
}

Program program_of(const Source& source, const Instance& instance) {
  Program program{Signature::prologue(), source.kernel, {}, source.headers};
  program.headers.insert(instance.headers.begin(), instance.headers.end());
  for (const std::string& option : source.options) {
    if (option.starts_with(pre_include)) {
      program.text += fmt::format("#include \"{}\"\n", option.substr(pre_include.size()));
    } else {
      program.options.push_back(option);
    }
  }
  program.text += fmt::format("{}\n#line 1 {}\n{}\n{}", instance.preamble, dump(source.file), source.text,
                              Signature::epilogue(source.kernel));
  return program;
}

bool same_code(const Instance& first, const Instance& second) {
  return first.headers == second.headers && parts_of(first.preamble) == parts_of(second.preamble);
}

std::string key_of(Config config) {
  std::ranges::sort(config.values);
  return config.describe();
}

std::string text_of(const Value& value) {
  if (const auto* real = std::get_if<double>(&value)) return Json(*real).dump();  // 2.0 must not become 2.
  return std::visit([](const auto& each) { return fmt::to_string(each); }, value);
}

std::string label_of(const std::string& kernel, const std::vector<std::int64_t>& size) {
  return size.empty() ? kernel : fmt::format("{}/{}", kernel, fmt::join(size, "x"));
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
  if (json.contains("cluster")) launch.cluster = extent_in(json["cluster"]);
  launch.cooperative = json.value("cooperative", false);
  launch.grid_formulas = json.value("grid_formulas", launch.grid_formulas);
  launch.shared_formula = json.value("shared_formula", "");
  launch.conditions = json.value("conditions", launch.conditions);
}

void to_json(Json& json, const Instance& instance) {
  json = {{"knobs", instance.config},
          {"preamble", instance.preamble},
          {"grid", json_of(instance.launch.grid)},
          {"block", json_of(instance.launch.block)},
          {"shared_bytes", instance.launch.shared_bytes}};
  const Launch& launch = instance.launch;
  if (volume_of(launch.cluster) != 1) json["cluster"] = json_of(launch.cluster);
  if (launch.cooperative) json["cooperative"] = true;
  if (!launch.grid_formulas.empty()) json["grid_formulas"] = launch.grid_formulas;
  if (!launch.shared_formula.empty()) json["shared_formula"] = launch.shared_formula;
  if (!launch.conditions.empty()) json["conditions"] = launch.conditions;
  if (!instance.headers.empty()) json["headers"] = instance.headers;
}

void from_json(const Json& json, Instance& instance) {
  instance = {json.at("knobs").get<Config>(), json.at("preamble"), json.get<Launch>(),
              json.value("headers", Headers())};
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace deltatune::custom
