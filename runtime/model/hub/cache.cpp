#include "runtime/model/hub/cache.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <fstream>

#include "runtime/model/gguf/parts.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

fs::path hub_cache() {
  for (const auto& [variable, below] : {std::pair{"HF_HUB_CACHE", ""},
                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                        {"HF_HOME", "hub"},
                                        {"XDG_CACHE_HOME", "huggingface/hub"},
                                        {"HOME", ".cache/huggingface/hub"}}) {
    const char *value = std::getenv(variable), *home = std::getenv("HOME");
    if (value == nullptr || *value == '\0') continue;
    const bool is_at_home = std::string_view(value).starts_with("~/") && home != nullptr;
    return (is_at_home ? fs::path(home) / (value + 2) : fs::path(value)) / below;
  }
  return {};
}

std::set<std::string> files_below(const fs::path& folder) {
  std::set<std::string> files;
  std::error_code ignored;
  for (fs::recursive_directory_iterator item(folder, ignored), end; item != end; item.increment(ignored)) {
    if (item->is_regular_file(ignored)) files.insert(item->path().lexically_relative(folder));
  }
  return files;
}

struct CachedCommit {
  fs::path snapshot;
  std::set<std::string> files;
};

/// That of the branch `main`, and then the latest first.
std::vector<CachedCommit> cached_commits(std::string repository) {
  repository.replace(repository.find('/'), 1, "--");
  const fs::path folder = hub_cache() / ("models--" + repository);
  std::string main;
  std::ifstream(folder / "refs/main") >> main;
  std::vector<CachedCommit> commits;
  for (const fs::path& snapshot : files_in(folder / "snapshots"))
    commits.push_back({snapshot, files_below(snapshot)});
  std::ranges::sort(commits, std::greater(), [&](const CachedCommit& commit) {
    std::error_code ignored;
    return std::pair(commit.snapshot.filename() == main, fs::last_write_time(commit.snapshot, ignored));
  });
  return commits;
}

std::string fetching_command(const HubName& name) {
  if (name.tag.empty()) return "hf download " + name.repository;
  const auto part = PartName::parse(name.tag);
  std::string pattern;
  for (const unsigned char c : part ? part->before : name.tag) {
    // As a tag matches: in either case, and with dots and dashes alike.
    pattern += std::isalpha(c) != 0 ? fmt::format("[{:c}{:c}]", std::toupper(c), std::tolower(c))
               : std::isdigit(c) != 0 || c == '_' ? fmt::format("{:c}", c)
                                                  : "?";
  }
  return fmt::format("hf download {} --include '*{}*'", name.repository, pattern);
}

Error not_in_cache(const HubName& name) {
  const std::string whole = name.repository + (name.tag.empty() ? "" : ":") + name.tag;
  const std::string cache = hub_cache().string();
  if (name.is_below_local_folder()) {
    return bad_input(
        "there is no model '{}' in that local folder, or whole in the Hugging Face cache ({}); "
        "check the path, or if it is on the hub, fetch it with\n  {}",
        whole, cache, fetching_command(name));
  }
  if (name.tag.empty() && lower_case(name.repository).ends_with("gguf")) {
    return bad_input(
        "there is no model '{0}', as a path or whole in the Hugging Face cache ({1}); choose one of "
        "its files, as in {0}:Q4_K_M, and fetch that with\n  {2}",
        whole, cache, fetching_command({name.repository, "Q4_K_M"}));
  }
  return bad_input(
      "there is no model '{}', as a path or whole in the Hugging Face cache ({}); if it is on the hub, "
      "fetch it with\n  {}",
      whole, cache, fetching_command(name));
}

}  // namespace

fs::path find_in_hub_cache(const HubName& name) {
  const std::vector<CachedCommit> commits = cached_commits(name.repository);
  const auto has_all = [](const CachedCommit& commit, const std::vector<std::string>& files) {
    return std::ranges::all_of(files, [&](const std::string& file) { return commit.files.contains(file); });
  };
  std::set<std::string> all_files;
  for (const CachedCommit& commit : commits) {
    all_files.insert(commit.files.begin(), commit.files.end());
    if (is_checkpoint(name, commit.files) && has_all(commit, hub_files(name, commit.files, commit.snapshot)))
      return commit.snapshot / "config.json";
  }
  if (is_checkpoint(name, all_files) || gguf_models(all_files, name.tag).empty()) throw not_in_cache(name);

  // The name must mean one model among all commits, and its parts must come from one.
  const std::vector<std::string> parts = hub_files(name, all_files, "");
  for (const CachedCommit& commit : commits) {
    if (has_all(commit, parts)) return commit.snapshot / parts.front();
  }
  throw not_in_cache(name);
}

}  // namespace deltatune
