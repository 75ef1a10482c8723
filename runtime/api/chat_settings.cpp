#include "runtime/api/chat_settings.hpp"

#include "runtime/chat/python_text.hpp"

namespace deltatune {

ChatSettings::ChatSettings(ChatTemplate chat_template, const chat::Format* named, ChatSampling sampling,
                           Warn warn)
    : template_(std::move(chat_template)),
      format_(named),
      sampling_(std::move(sampling)),
      warn_(std::move(warn)) {
  if (named != nullptr || template_.unreadable || !template_.tool_use_source.empty()) return;
  must_warn_ = chat::strip(template_.source).empty();
  format_ = must_warn_ ? &chat::fallback_format() : chat::format_of_template(template_.source);
}

const chat::Format& ChatSettings::format() const {
  if (must_warn_.exchange(false)) {
    warn_(
        fmt::format("the model's chat template is missing, so the chat format is {}; --chat-format or the "
                    "load option chat_format names another",
                    format_->name));
  }
  if (format_ != nullptr) return *format_;
  const std::string advice = fmt::format(
      "name the built-in format that it was trained with, by --chat-format or the load option chat_format: "
      "{}",
      chat::format_names());
  if (template_.unreadable)
    throw bad_input("{}; fetch that file again, or {}", template_.unreadable->what(), advice);
  throw bad_input(
      "the model's chat template is not one that is built in; chat through the Python package, which "
      "renders any template with jinja2, or {}",
      advice);
}

bool ChatSettings::thinks(Thinking thinking, const chat::Chat& chat) const {
  if (thinking == Thinking::on || thinking == Thinking::off) return thinking == Thinking::on;
  if (thinking != Thinking::model_default) {
    throw bad_input("thinking is {}; give 0 for the model's default, 1 for on or 2 for off",
                    static_cast<int>(thinking));
  }
  const auto asked = chat.variables.find("enable_thinking");
  if (asked != chat.variables.end()) return *asked;
  return (format_ != nullptr ? *format_ : format()).thinks_by_default;  // Only a prompt brings the warning.
}

Decoding ChatSettings::decoding(bool thinking, const DecodingOptions& given) const {
  if (sampling_.unsupported.empty()) return given.over(sampling_.decoding(thinking));
  if (given.temperature) return given.over({});
  throw bad_input(
      "{} asks for sampling that is not supported: {}; remove that, or choose the sampling yourself "
      "by giving a temperature",
      sampling_.origin, sampling_.unsupported);
}

Json ChatSettings::template_to_render(const Tokenizer& tokenizer) const {
  if (format_ != nullptr || template_.unreadable) return nullptr;
  return {{"source", template_.source},
          {"tool_use_source", template_.tool_use_source},
          {"special_tokens", template_.special_tokens},
          {"added_tokens", tokenizer.added_tokens()}};
}

}  // namespace deltatune
