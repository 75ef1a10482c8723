#pragma once

#include <string>
#include <string_view>

namespace deltatune::chat {

enum class Release { qwen35, qwen36, qwen38 };

/// A chat template that is built in.
struct Format {
  std::string_view name;
  Release release;
  bool thinks_by_default = true;
  bool unsloth = false;  ///< With Unsloth's edits.
};

/// For a checkpoint that has no template.
const Format& fallback_format();

/// Any other name is bad input.
const Format& format_named(std::string_view name);

/// Separated by commas.
std::string format_names();

/// Null unless the Jinja source is a published template that a format reproduces.
const Format* format_of_template(std::string_view source);

}  // namespace deltatune::chat
