#include "runtime/chat/dialect.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "runtime/chat/python_text.hpp"
#include "runtime/support/hash.hpp"

namespace deltatune::chat {
namespace {

struct Template {
  std::string_view name;
  Dialect dialect;
  std::string_view hash;
  std::string_view sign;  ///< What it has, and those after it lack.
};

constexpr std::array<Template, 3> templates{{
    {"Qwen3.6", qwen36, "579b2c2e5ecdae85", "preserve_thinking"},
    {"Qwen3.5 from 4B on", qwen35_think, "0ed0a1d8b9d7e0be", "enable_thinking is false"},
    {"Qwen3.5 up to 2B", qwen35_nothink, "ea7113e61d9a8bcf", ""},
}};

}  // namespace

Recognition recognise_template(std::string_view source) {
  std::string text(strip(source));
  std::erase(text, '\r');  // Git on Windows adds them, and Jinja drops them.
  const Template& nearest = *std::ranges::find_if(
      templates, [&](const Template& known) { return text.find(known.sign) != std::string::npos; });
  return {nearest.dialect, nearest.name, hash_of(text) == nearest.hash};
}

}  // namespace deltatune::chat
