#include "runtime/chat/formats.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "runtime/chat/python_text.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::chat {
namespace {

constexpr std::array<Format, 8> formats{{
    {"qwen3.5-nothink", Release::qwen35, false},
    {"qwen3.5", Release::qwen35},
    {"qwen3.6", Release::qwen36},
    {"qwen3.8", Release::qwen38},
    {"unsloth-qwen3.5-nothink", Release::qwen35, false, true},
    {"unsloth-qwen3.5", Release::qwen35, true, true},
    {"unsloth-qwen3.6", Release::qwen36, true, true},
    {"unsloth-qwen3.8", Release::qwen38, true, true},
}};

}  // namespace

const Format& fallback_format() { return formats.front(); }

const Format& format_named(std::string_view name) {
  const auto* found = std::ranges::find(formats, lower_case(name), &Format::name);
  if (found != formats.end()) return *found;
  throw bad_input("there is no chat format '{}'; give one of {}", excerpt(name), format_names());
}

std::string format_names() {
  std::string names;
  for (const Format& format : formats) names.append(names.empty() ? "" : ", ").append(format.name);
  return names;
}

const Format* format_of_template(std::string_view source) {
  // Each comment gives the start of the published file's SHA-256.
  static const std::map<std::string_view, std::string_view> name_by_hash{
      {"ea7113e61d9a8bcf", "qwen3.5-nothink"},  // 273d8e0e
      {"c5797ed5d540fe54", "qwen3.5-nothink"},  // 7f0e5290: Unsloth's first edit, with the same prompts
      {"0ed0a1d8b9d7e0be", "qwen3.5"},          // a4aee8af
      {"18138777bf7b9bf7", "qwen3.5"},          // e60df414: likewise
      {"579b2c2e5ecdae85", "qwen3.6"},          // e84f32a2
      {"662433d68c296f1d", "qwen3.6"},          // 1b836156: adds `generation` blocks
      {"b488fed7dae5f0ed", "qwen3.8"},          // c3cf9e34
      {"910a5108042f4b0a", "qwen3.8"},          // af16f654: likewise
      {"82a8bc845fb02f88", "unsloth-qwen3.5-nothink"},  // ea210e5b
      {"0ff460872a16f93a", "unsloth-qwen3.5"},          // 8452ca85
      {"d7cb24554cf2d690", "unsloth-qwen3.6"},          // 55d49314
      {"ddf19480a6a636fc", "unsloth-qwen3.8"},          // 12827f24
  };
  std::string text(strip(source));
  std::erase(text, '\r');  // Git on Windows adds them, and Jinja drops them.
  const auto found = name_by_hash.find(hash_of(text));
  return found == name_by_hash.end() ? nullptr : &format_named(found->second);
}

}  // namespace deltatune::chat
