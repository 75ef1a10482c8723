#include "runtime/ops/operation.hpp"

#include <fmt/core.h>

#include <charconv>
#include <sstream>

namespace deltatune {
namespace {

constexpr int most_outputs = 1 << 24;

std::string_view name_or_half(std::optional<WeightType> type) { return type ? name_of(*type) : "half"; }

}  // namespace

std::optional<Operation> parse_operation(std::string_view name) {
  for (const OperationRecord& record : all_operations) {
    if (record.name == name) return record.operation;
  }
  return std::nullopt;
}

std::string name_of(const Task& task) {
  const auto& [type, outputs, activation_bits, kv_bits, up_type, down_type] = task.part;
  std::string name(name_of(task.operation));
  if (task.operation == Operation::experts && task.part != Part())
    return fmt::format("{}:{}:{}:{}", name, name_or_half(type), name_or_half(up_type),
                       name_or_half(down_type));
  if (type || outputs > 0) name += fmt::format(":{}", name_or_half(type));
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
  const auto next_type = [&] {
    return std::getline(fields, field, ':') ? parse_weight_type(field) : std::nullopt;
  };
  if (uses_kv_cache(*operation) && name.ends_with(":kv8")) part.kv_bits = 8;
  if (*operation == Operation::experts)
    part = {.type = next_type(), .up_type = next_type(), .down_type = next_type()};
  if (is_projection(*operation)) part.type = next_type();
  while (is_projection(*operation) && std::getline(fields, field, ':')) {
    if (field == "a8") part.activation_bits = 8;
    std::from_chars(field.data(), field.data() + field.size(), part.outputs);
  }
  // The round trip rejects whatever the parsing above ignored.
  return part.outputs <= most_outputs && name_of(task) == name ? std::optional(task) : std::nullopt;
}

}  // namespace deltatune
