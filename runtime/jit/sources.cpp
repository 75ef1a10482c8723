#include "runtime/jit/sources.hpp"

#include <algorithm>

#include "runtime/support/errors.hpp"
#include "runtime/support/hash.hpp"

namespace deltatune {
namespace {

std::vector<std::string_view> quoted_includes(std::string_view text) {
  constexpr std::string_view directive = "#include \"";
  std::vector<std::string_view> paths;
  for (std::size_t at = text.find(directive); at != std::string_view::npos; at = text.find(directive)) {
    text.remove_prefix(at + directive.size());
    paths.push_back(text.substr(0, text.find('"')));
  }
  return paths;
}

}  // namespace

std::vector<EmbeddedFile> sources_of(const KernelSpec& kernel, EmbeddedFiles files) {
  std::vector<EmbeddedFile> sources;
  const auto add = [&](std::string_view path) {
    const auto named = [&](const EmbeddedFile& file) { return file.path == path; };
    const auto file = std::find_if(files.begin(), files.end(), named);
    if (file != files.end() && std::none_of(sources.begin(), sources.end(), named)) sources.push_back(*file);
  };
  add(kernel.source);
  if (sources.empty()) throw bad_input("kernel {}: this library has no {}", kernel.label(), kernel.source);
  for (std::size_t scanned = 0; scanned != sources.size();) {
    for (const std::string_view path : quoted_includes(sources[scanned++].text)) add(path);
  }
  return sources;
}

std::string source_hash(EmbeddedFiles files) {
  std::string listing;
  for (const EmbeddedFile& file : files) listing += fmt::format("{} {}\n", hash_of(file.text), file.path);
  return hash_of(listing);
}

std::string source_hash(const KernelSpec& kernel) { return source_hash(sources_of(kernel)); }

}  // namespace deltatune
