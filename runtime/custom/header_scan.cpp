#include "runtime/custom/header_scan.hpp"

#include <algorithm>
#include <sstream>

#include "runtime/custom/instance.hpp"
#include "runtime/custom/tokens.hpp"
#include "runtime/jit/headers.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::custom {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_source_bytes = 64 << 20;
constexpr int deepest_computed_path = 8;

bool has_stand_in(std::string_view name) {
  return std::ranges::count(c_headers(), name, &EmbeddedFile::path) > 0;
}

/// Whether pasting the words together, with any punctuation between them, can give the name.
bool can_spell(const std::set<std::string>& words, const std::string& name) {
  std::vector<bool> reached(name.size() + 1);
  reached[0] = true;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (!reached[at]) continue;
    if (!is_in_word(name[at])) reached[at + 1] = true;
    for (std::size_t end = at + 1; end <= name.size(); ++end) {
      if (words.contains(name.substr(at, end - at))) reached[end] = true;
    }
  }
  return reached.back();
}

void list_spellable(const std::set<std::string>& words, const fs::path& root, const fs::path& below,
                    int depth, std::set<std::string>& names) {
  for (const fs::path& entry : files_in(root / below)) {
    if (!can_spell(words, entry.filename())) continue;
    names.insert(below / entry.filename());
    if (depth < deepest_computed_path)
      list_spellable(words, root, below / entry.filename(), depth + 1, names);
  }
}

}  // namespace

std::string normalised(std::string text) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\r');
  return Json::parse(dump(text));
}

std::string read_code(const fs::path& file) { return normalised(read_text(file, max_source_bytes)); }

std::string HeaderScan::take(const std::string& text) {
  std::string rewritten = rewrite(text, {});
  // A file that one computed include brings may define the macros of another.
  for (std::size_t known = SIZE_MAX; known != headers_.size();) {
    known = headers_.size();
    for (const Computed& include : std::vector(computed_)) copy_candidates(include);
  }
  return rewritten;
}

std::string HeaderScan::take_file(const std::string& name) {
  const std::string copied = copy(name, fs::current_path());
  return copied.empty() ? name : copied;
}

bool HeaderScan::depends_on(const std::string& text) const {
  return !computed_.empty() || text.find("include") != std::string::npos;
}

std::vector<fs::path> HeaderScan::files() const {
  std::vector<fs::path> all;
  all.reserve(names_.size());
  for (const auto& [file, name] : names_) all.push_back(file);
  return all;
}

std::string HeaderScan::rewrite(const std::string& text, const fs::path& folder) {
  std::string rewritten;
  std::istringstream lines(text);
  for (std::string line, more; std::getline(lines, line);) {
    while (line.ends_with('\\') && std::getline(lines, more)) line += '\n' + more;
    rewritten += line.find('#') == std::string::npos ? line : rewrite_directive(line, folder);
    if (!lines.eof()) rewritten += '\n';
  }
  return rewritten;
}

std::string HeaderScan::rewrite_directive(std::string line, const fs::path& folder) {
  const std::vector<std::string_view> tokens = tokens_of(line);
  if (tokens.size() < 3 || tokens[0] != "#") return line;
  const auto offset_of = [&](std::size_t i) {
    return static_cast<std::size_t>(tokens[i].data() - line.data());
  };
  if (tokens[1] == "define") macros_.emplace(tokens[2], line.substr(offset_of(2) + tokens[2].size()));

  std::string rewritten;
  std::size_t done = 0;
  for (std::size_t i = 2; i < tokens.size(); ++i) {
    if (!(i == 2 && tokens[1] == "include") && !(tokens[i - 2] == "__has_include" && tokens[i - 1] == "("))
      continue;
    const std::size_t start = offset_of(i), end = line.find_first_of("\">", start + 1);
    if (line[start] != '"' && line[start] != '<') {
      computed_.push_back({line.substr(start), folder});
    } else if (end != std::string::npos && start >= done) {
      const std::string name = line.substr(start + 1, end - start - 1);
      const std::string copied = line[start] == '"'   ? copy(name, folder)
                                 : has_stand_in(name) ? ""
                                                      : copy(name, {});
      if (copied.empty()) continue;
      rewritten += fmt::format("{}\"{}\"", line.substr(done, start - done), copied);
      done = end + 1;
    }
  }
  return rewritten + line.substr(done);
}

/// Empty if none of the folders has the file.
std::string HeaderScan::copy(const std::string& name, const fs::path& first_folder) {
  std::vector<fs::path> folders = folders_;
  if (!first_folder.empty()) folders.insert(folders.begin(), first_folder);
  for (const fs::path& folder : folders) {
    std::error_code absent;
    const fs::path file = fs::canonical(folder / name, absent);
    if (!fs::is_regular_file(file, absent)) continue;
    if (const auto known = names_.find(file); known != names_.end()) return known->second;

    const std::string text = read_code(file), hash = hash_of(text);
    const fs::path shown = fs::path(name).is_absolute() ? file.filename() : fs::path(name);
    listing_ += fmt::format("{} {}\n", hash, shown.string());
    std::string copied = hash + ".h";
    while (!headers_.try_emplace(copied).second) copied.insert(0, "_");  // Its twin may include other files.
    names_[file] = copied;
    const std::string rewritten = rewrite(text, file.parent_path());
    headers_[copied] = fmt::format("#line 1 {}\n{}\n", dump(shown.string()), rewritten);
    return copied;
  }
  return {};
}

/// Whatever the macros expand to is one of their strings, or is pasted from their words.
void HeaderScan::copy_candidates(const Computed& include) {
  Words words, names, expanded;
  const auto learn = [&](const std::string& text) {
    for (const std::string_view token : tokens_of(text)) {
      if (token.size() > 2 && token.front() == '"') names.emplace(token.substr(1, token.size() - 2));
      if (is_in_word(token.front())) words.emplace(token);
    }
  };
  learn(include.tokens);
  for (std::size_t known = 0; known != words.size();) {
    known = words.size();
    for (const auto& [macro, body] : macros_) {
      if (can_spell(words, macro) && expanded.insert(macro + ' ' + body).second) learn(body);
    }
  }
  if (!include.folder.empty()) list_spellable(words, include.folder, {}, 0, names);
  for (const fs::path& folder : folders_) list_spellable(words, folder, {}, 0, names);
  for (const std::string& name : names) {
    const std::string copied = copy(name, include.folder);
    if (!copied.empty()) headers_.try_emplace(name, fmt::format("#include \"{}\"\n", copied));
  }
}

}  // namespace deltatune::custom
