#include "runtime/profile/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

namespace deltatune {

std::string_view this_release() { return DELTATUNE_VERSION; }

std::string_view name_of(Objective objective) { return objective == Objective::time ? "time" : "energy"; }

std::optional<Objective> parse_objective(std::string_view name) {
  for (const Objective objective : {Objective::time, Objective::energy}) {
    if (name == name_of(objective)) return objective;
  }
  return std::nullopt;
}

Card card_of(const DeviceInfo& device) {
  return {device.name, device.sm, device.target.sm, device.emulated, device.target.multiprocessors};
}

std::string label_of(const Card& card) {
  const std::string emulation = card.emulated ? fmt::format(", emulating sm_{}", card.target_sm) : "";
  return fmt::format("{} (sm_{}{})", card.name, card.sm, emulation);
}

std::string label_of(const Key& key) {
  const std::string context = key.context > 0 ? fmt::format("+{}", key.context) : "";
  return fmt::format("{}/{}{}", operation_of(key), key.tokens, context);
}

std::string operation_of(const Key& key) {
  return name_of(key.task()) + (key.sequences > 1 ? fmt::format(":x{}", key.sequences) : "");
}

std::optional<Key> parse_entry_operation(std::string_view text) {
  const std::size_t mark = text.rfind(":x");
  const auto task = parse_task(text.substr(0, mark));
  if (!task) return std::nullopt;
  Key key = Key::of(*task, 0);
  if (mark != std::string_view::npos)
    std::from_chars(text.data() + mark + 2, text.data() + text.size(), key.sequences);
  return key.sequences <= most_sequences && operation_of(key) == text ? std::optional(key) : std::nullopt;
}

std::string label_of_weights(const ModelShape& shape, Precision precision) {
  std::set<std::string_view> types;
  for (const auto& [task, runs] : tasks_of(shape)) {
    for (const auto& type : {task.part.type, task.part.up_type, task.part.down_type}) {
      if (type) types.insert(name_of(*type));
    }
  }
  std::string label = fmt::format("{}", fmt::join(types, "+"));
  if (!types.empty() && precision.activation_bits == 8) label += ":a8";
  if (precision.kv_bits == 8) label += types.empty() ? "half:kv8" : ":kv8";
  return label;
}

bool tunes_alike(const ModelShape& first, const ModelShape& second) {
  return std::ranges::all_of(speed_dimensions, [&](const Dimension& dimension) {
    return first.*dimension.value == second.*dimension.value;
  });
}

const ModelProfile* Profile::find(const ModelShape& shape) const {
  for (const ModelProfile& model : models) {
    if (tunes_alike(model.shape, shape)) return &model;
  }
  return nullptr;
}

NewerFormat::NewerFormat(std::string_view origin, int version, int known_version)
    : Error(ErrorKind::bad_input,
            fmt::format("{}: format_version is {}, and this release reads up to {}; upgrade deltatune",
                        origin, version, known_version)) {}

}  // namespace deltatune
