#include "runtime/custom/source.hpp"

#include <algorithm>
#include <array>

#include "runtime/support/errors.hpp"
#include "runtime/support/hash.hpp"

namespace deltatune::custom {
namespace {

constexpr std::string_view include_from = "-I", define_macro = "-D", architecture = "-arch=";

/// Spells each of these options in one way, with its value in the same word.
std::vector<std::string> respelled(const std::vector<std::string>& options) {
  using Spelling = std::pair<std::string_view, std::string_view>;
  constexpr std::array<Spelling, 7> spellings{{{"-I", include_from},
                                               {"--include-path", include_from},
                                               {"-isystem", include_from},
                                               {"-include", pre_include},
                                               {"--pre-include", pre_include},
                                               {"-arch", architecture},
                                               {"--gpu-architecture", architecture}}};
  std::vector<std::string> all;
  for (std::size_t i = 0; i < options.size(); ++i) {
    std::string option = options[i];
    for (const auto& [given, usual] : spellings) {
      if (!option.starts_with(given)) continue;
      const bool stands_alone = option == given && i + 1 < options.size();
      const std::size_t value = std::min(option.find_first_not_of("= ", given.size()), option.size());
      option = std::string(usual) + (stands_alone ? options[++i] : option.substr(value));
      break;
    }
    all.push_back(option);
  }
  return all;
}

void note_macro(std::string_view option, HeaderScan& scan) {
  for (const std::string_view prefix : {define_macro, std::string_view("--define-macro=")}) {
    const std::size_t equals = option.find('=', prefix.size());
    if (!option.starts_with(prefix) || equals == std::string_view::npos) continue;
    scan.define(std::string(option.substr(prefix.size(), equals - prefix.size())),
                std::string(option.substr(equals + 1)));
  }
}

}  // namespace

bool Source::mentions(std::string_view word) const {
  const auto has_it = [&](const std::string& code) { return code.find(word) != std::string::npos; };
  return has_it(text) || std::ranges::any_of(options, has_it) ||
         std::ranges::any_of(headers, has_it, &Headers::value_type::second);
}

Source read_source(const Kernel& kernel) {
  if (kernel.name.empty()) throw bad_input("the kernel has no name; give that of its __global__ function");
  if (kernel.file.empty() == kernel.source.empty()) {
    throw bad_input("kernel {} needs a file or a source, and only one of them", kernel.name);
  }
  const bool has_file = !kernel.file.empty();
  std::vector options{std::string(include_from) +
                      (has_file && kernel.file.has_parent_path() ? kernel.file.parent_path().string() : ".")};
  options.insert(options.end(), kernel.compiler_options.begin(), kernel.compiler_options.end());
  const std::string text = has_file ? read_code(kernel.file) : normalised(kernel.source);
  if (text.empty()) throw bad_input("{} is empty, so it has no kernel {}", kernel.file.string(), kernel.name);
  return with_headers({kernel.name, has_file ? kernel.file.filename() : "source", text, options});
}

Source with_headers(Source source) {
  std::vector<std::filesystem::path> folders;
  for (const std::string& option : respelled(std::exchange(source.options, {}))) {
    if (option.starts_with(include_from)) {
      folders.push_back(std::filesystem::current_path() / option.substr(include_from.size()));
    } else if (!option.starts_with(architecture)) {  // The card settles that.
      source.options.push_back(option);
    }
  }
  const auto scan = std::make_shared<HeaderScan>(folders);
  std::string listing = hash_of(source.text) + '\n';
  for (std::string& option : source.options) {
    note_macro(option, *scan);
    if (option.starts_with(pre_include))
      option = std::string(pre_include) + scan->take_file(option.substr(pre_include.size()));
    listing += option + '\n';
  }
  source.text = scan->take(source.text);
  source.hash = hash_of(listing + scan->listing());
  source.headers = scan->headers();
  source.scan = scan;
  return source;
}

void to_json(Json& json, const Source& source) {
  json = {{"kernel", source.kernel},
          {"hash", source.hash},
          {"file", source.file},
          {"options", source.options},
          {"text", source.text}};
}

void from_json(const Json& json, Source& source) {
  source = {json.at("kernel"), json.at("file"), json.at("text"), json.at("options"), json.at("hash")};
}

}  // namespace deltatune::custom
