#include "runtime/ops/operation.hpp"

#include <fmt/core.h>

#include <charconv>
#include <sstream>

namespace deltatune {
namespace {

using Kind = OperationRecord::Kind;
using Place = OperationRecord::Place;

constexpr int most_outputs = 1 << 24;

}  // namespace

const std::array<OperationRecord, 14> all_operations{{
    {Operation::deltanet_in, "deltanet_in", Kind::projection, Place::deltanet_layers},
    {Operation::deltanet, "deltanet", Kind::mixer, Place::deltanet_layers},
    {Operation::deltanet_out, "deltanet_out", Kind::projection, Place::deltanet_layers},
    {Operation::attention_in, "attention_in", Kind::projection, Place::attention_layers},
    {Operation::attention, "attention", Kind::mixer, Place::attention_layers},
    {Operation::attention_out, "attention_out", Kind::projection, Place::attention_layers},
    {Operation::mlp_up, "mlp_up", Kind::projection, Place::every_layer},
    {Operation::mlp_down, "mlp_down", Kind::projection, Place::every_layer},
    {Operation::mlp, "mlp", Kind::schedule, Place::every_layer},
    {Operation::prefill, "prefill", Kind::schedule, Place::once},
    {Operation::head, "head", Kind::projection, Place::once},
    {Operation::step, "step", Kind::schedule, Place::once},
    {Operation::convolution, "convolution", Kind::schedule, Place::deltanet_layers},
    {Operation::mtp_in, "mtp_in", Kind::projection, Place::mtp_block},
}};

std::optional<Operation> parse_operation(std::string_view name) {
  for (const OperationRecord& record : all_operations) {
    if (record.name == name) return record.operation;
  }
  return std::nullopt;
}

bool runs_in(LayerKind layer, Operation operation) {
  const Place place = record_of(operation).place;
  return place == Place::every_layer ||
         place == (layer == LayerKind::attention ? Place::attention_layers : Place::deltanet_layers);
}

std::string name_of(const Task& task) {
  const auto& [type, outputs, activation_bits, kv_bits] = task.part;
  std::string name(name_of(task.operation));
  if (type || outputs > 0) name += fmt::format(":{}", type ? name_of(*type) : "half");
  if (outputs > 0) name += fmt::format(":{}", outputs);
  if (kv_bits == 8) name += ":kv8";
  return activation_bits == 8 ? name + ":a8" : name;
}

std::optional<Task> parse_task(std::string_view name) {
  std::istringstream fields{std::string(name)};
  std::string field;
  std::getline(fields, field, ':');
  const auto operation = parse_operation(field);
  if (!operation) return std::nullopt;

  Task task{*operation};
  Part& part = task.part;
  if (uses_kv_cache(*operation) && name.ends_with(":kv8")) part.kv_bits = 8;
  if (is_projection(*operation) && std::getline(fields, field, ':')) part.type = parse_weight_type(field);
  while (is_projection(*operation) && std::getline(fields, field, ':')) {
    if (field == "a8") part.activation_bits = 8;
    std::from_chars(field.data(), field.data() + field.size(), part.outputs);
  }
  // The round trip rejects whatever the parsing above ignored.
  return part.outputs <= most_outputs && name_of(task) == name ? std::optional(task) : std::nullopt;
}

}  // namespace deltatune
