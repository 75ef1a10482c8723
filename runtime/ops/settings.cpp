#include "runtime/ops/settings.hpp"

#include <fmt/format.h>

#include <charconv>

#include "runtime/ops/variant.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {

bool Setting::is_precision() const { return knob == activation_bits_knob || knob == kv_bits_knob; }

bool Setting::holds_in(const Choice& choice) const {
  if (!variant.empty()) return choice.variant == variant;
  return choice.knobs.contains(knob) && value_of(choice.knobs, knob) == value;
}

Setting parse_setting(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size()) {
    throw bad_input("the setting {} should look like deltanet.chunk=32 or attention.variant=mma",
                    excerpt(text));
  }
  Setting setting{.text = text, .knob = text.substr(0, equals)};
  if (const std::size_t dot = setting.knob.find('.'); dot != std::string::npos) {
    setting.operation = parse_operation(setting.knob.substr(0, dot));
    if (!setting.operation) {
      std::vector<std::string_view> names;
      names.reserve(all_operations.size());
      for (const OperationRecord& record : all_operations) names.push_back(record.name);
      throw bad_input("the setting {} names no operation; there are {}", excerpt(text),
                      fmt::join(names, ", "));
    }
    setting.knob.erase(0, dot + 1);
  }

  const char* end = text.data() + text.size();
  if (setting.knob == "variant") {
    setting.variant = text.substr(equals + 1);
  } else if (const auto read = std::from_chars(&text[equals + 1], end, setting.value);
             read.ptr != end || read.ec != std::errc{}) {
    throw bad_input("the setting {} needs a whole number", excerpt(text));
  }
  if (setting.is_precision() && (setting.operation || (setting.value != 8 && setting.value != 16)))
    throw bad_input("the setting {0} should be {1}=8 or {1}=16", excerpt(text), setting.knob);
  return setting;
}

Precision precision_of(const Target& target, const std::vector<std::string>& settings) {
  std::optional<int> given;
  for (const std::string& text : settings) {
    if (const Setting setting = parse_setting(text); setting.knob == activation_bits_knob)
      given = setting.value;
  }
  const int bits = target.has_dp4a() ? given.value_or(target.sm == 61 ? 8 : 16) : 16;
  return {bits, kv_bits(settings), target.has_fp8() ? given.value_or(8) : bits};
}

bool sets_kv_bits(const std::string& setting) {
  const std::string name = setting.substr(0, setting.find('='));
  return name.substr(name.find('.') + 1) == kv_bits_knob;
}

int kv_bits(const std::vector<std::string>& settings) {
  int bits = 16;
  for (const std::string& text : settings) {
    if (sets_kv_bits(text)) bits = parse_setting(text).value;
  }
  return bits;
}

void require_only_precision(const std::vector<std::string>& settings) {
  for (const std::string& text : settings) {
    if (parse_setting(text).is_precision()) continue;
    throw bad_input(
        "--set {}: this command takes only activation_bits and kv_bits; `run` and `bench` take the others",
        excerpt(text));
  }
}

Choice with_settings(const Problem& problem, Choice choice, const std::vector<Setting>& settings) {
  for (const Setting& setting : settings) {
    if (!setting.concerns(problem.key.operation) || setting.variant == choice.variant) continue;
    const Variant* variant = find_variant(problem.key.task(), setting.variant);
    if (variant != nullptr && variant->fit(problem) != Variant::Fit::none)
      choice = preferred_choice(problem, *variant);
  }
  for (const Setting& setting : settings) {
    if (setting.concerns(problem.key.operation) && choice.knobs.contains(setting.knob))
      choice.knobs[setting.knob] = setting.value;
  }
  return choice;
}

}  // namespace deltatune
