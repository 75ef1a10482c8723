#include "runtime/custom/source.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "runtime/custom/signature.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::custom {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_source_bytes = 64 << 20;
constexpr std::string_view include_from = "-I";

/// The same whichever way its lines end, and after a stay in a profile.
std::string normalised(std::string text) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\r');
  return Json::parse(dump(text));
}

/// Under any condition.
std::vector<std::string> names_included(const std::string& text) {
  std::vector<std::string> names;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t mark = line.find_first_not_of(" \t"), start = line.find_first_of("\"<");
    if (start == std::string::npos || line[mark] != '#' || line.find("include") > start) continue;
    names.push_back(line.substr(start + 1, line.find_first_of("\">", start + 1) - start - 1));
  }
  return names;
}

/// Adds a line to `listing` for each file that the text includes from the user's folders, however indirectly.
void list_includes(const std::string& text, const fs::path& own_folder, std::vector<fs::path> folders,
                   std::set<fs::path>& seen, std::string& listing) {
  folders.insert(folders.begin(), own_folder);
  for (const std::string& name : names_included(text)) {
    for (const fs::path& folder : folders) {
      std::error_code absent;
      const fs::path file = fs::canonical(folder / name, absent);
      if (folder.empty() || !fs::is_regular_file(file, absent)) continue;
      if (seen.insert(file).second) {
        const std::string header = normalised(read_text(file, max_source_bytes));
        listing += fmt::format("{} {}\n", deltatune::hash_of(header), name);
        list_includes(header, file.parent_path(), {folders.begin() + 1, folders.end()}, seen, listing);
      }
      break;
    }
  }
}

/// Spells each way to name a folder as -I and its absolute path.
std::vector<std::string> with_absolute_folders(const std::vector<std::string>& options) {
  constexpr std::string_view long_form = "--include-path=";
  std::vector<std::string> all;
  for (std::size_t i = 0; i < options.size(); ++i) {
    std::string option = options[i];
    if (option == include_from && i + 1 < options.size()) option += options[++i];
    if (option.starts_with(long_form)) option.replace(0, long_form.size(), include_from);
    if (option.starts_with(include_from)) {
      option.replace(include_from.size(), std::string::npos,
                     fs::current_path() / option.substr(include_from.size()));
    }
    all.push_back(option);
  }
  return all;
}

}  // namespace

Source read_source(const Kernel& kernel) {
  if (kernel.name.empty()) throw bad_input("the kernel has no name; give that of its __global__ function");
  if (kernel.file.empty() == kernel.source.empty()) {
    throw bad_input("kernel {} needs a file or a source, and only one of them", kernel.name);
  }
  const bool has_file = !kernel.file.empty();
  std::vector options{std::string(include_from) +
                      (has_file && kernel.file.has_parent_path() ? kernel.file.parent_path().string() : ".")};
  options.insert(options.end(), kernel.compiler_options.begin(), kernel.compiler_options.end());
  Source source{kernel.name, has_file ? kernel.file.filename() : "source",
                normalised(has_file ? read_text(kernel.file, max_source_bytes) : kernel.source),
                with_absolute_folders(options)};
  if (source.text.empty())
    throw bad_input("{} is empty, so it has no kernel {}", kernel.file.string(), kernel.name);
  source.hash = hash_of(source);
  return source;
}

std::string hash_of(const Source& source) {
  std::string listing = deltatune::hash_of(source.text) + '\n';
  std::vector<fs::path> folders;
  for (const std::string& option : source.options) {
    if (option.starts_with(include_from)) {
      folders.emplace_back(option.substr(include_from.size()));
    } else {
      listing += option + '\n';
    }
  }
  std::set<fs::path> seen;
  list_includes(source.text, {}, folders, seen, listing);
  return deltatune::hash_of(listing);
}

Program program_of(const Source& source, const std::string& preamble) {
  return {fmt::format("{}{}\n#line 1 {}\n{}\n{}", Signature::prologue(), preamble, dump(source.file),
                      source.text, Signature::epilogue(source.kernel)),
          source.kernel, source.options, source.hash};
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
