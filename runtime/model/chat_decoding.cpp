#include "runtime/model/chat_decoding.hpp"

#include <fmt/format.h>

#include <limits>

#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr double tiny = std::numeric_limits<float>::min(), huge = std::numeric_limits<float>::max();

struct Settings {
  const ConfigFields& fields;
  std::vector<std::string>& unused;

  /// Whether it was there and in range.
  template <class Number>
  bool read(const char* key, double low, double high, Number& number) const {
    const Json* value = fields.find(key);
    if (value == nullptr) return false;
    const bool usable = value->is_number() && value->get<double>() >= low && value->get<double>() <= high;
    if (usable) {
      number = static_cast<Number>(value->get<double>());
    } else {
      const std::string shown = value->dump(-1, ' ', false, Json::error_handler_t::replace);
      unused.push_back(fmt::format("{}={}", key, excerpt(shown, 40)));
    }
    return usable;
  }
};

}  // namespace

Decoding decoding_of_generation_config(const ConfigFields& fields, std::vector<std::string>& unused) {
  const Settings settings{fields, unused};
  Decoding decoding;
  if (const Json* samples = fields.find("do_sample"); samples != nullptr && *samples != false) {
    decoding.sampling = {.temperature = 1, .top_k = 50};  // As in transformers.
    settings.read("temperature", 0, huge, decoding.sampling.temperature);
    settings.read("top_k", 0, max_count, decoding.sampling.top_k);
    settings.read("top_p", tiny, 1, decoding.sampling.top_p);
    settings.read("min_p", 0, 1, decoding.min_p);
  }
  settings.read("repetition_penalty", tiny, huge, decoding.repetition_penalty);
  settings.read("presence_penalty", -huge, huge, decoding.presence_penalty);
  settings.read("frequency_penalty", -huge, huge, decoding.frequency_penalty);
  return decoding;
}

Decoding decoding_of_gguf(const ConfigFields& fields, std::vector<std::string>& unused) {
  const Settings settings{fields, unused};
  Decoding decoding;
  bool cuts = settings.read("general.sampling.top_k", 0, max_count, decoding.sampling.top_k);
  cuts |= settings.read("general.sampling.top_p", tiny, 1, decoding.sampling.top_p);
  cuts |= settings.read("general.sampling.min_p", 0, 1, decoding.min_p);
  if (cuts) decoding.sampling.temperature = 1;
  settings.read("general.sampling.temp", 0, huge, decoding.sampling.temperature);
  settings.read("general.sampling.penalty_repeat", tiny, huge, decoding.repetition_penalty);
  return decoding;
}

void warn_of_unused(const std::string& origin, const std::vector<std::string>& unused,
                    std::vector<std::string>& warnings) {
  if (!unused.empty())
    warnings.push_back(fmt::format("{}: not applied: {}", origin, fmt::join(unused, ", ")));
}

}  // namespace deltatune
