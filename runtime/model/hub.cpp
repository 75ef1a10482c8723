#include "runtime/model/hub.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <fstream>

#include "runtime/model/config.hpp"
#include "runtime/model/gguf/parts.hpp"
#include "runtime/model/locate.hpp"
#include "runtime/model/shards.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

using Listing = std::set<std::string>;

bool is_hub_word(std::string_view word) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return !word.empty() && word.front() != '.' && std::ranges::all_of(word, is_allowed);
}

/// As a whole word, so that Q4_K is not Q4_K_M, and F16 is not BF16.
bool has_tag(const std::string& file, const std::string& tag) {
  const auto as_words = [](const std::string& text) {
    std::string words = '-' + lower_case(text) + '-';
    std::ranges::replace(words, '.', '-');
    return words;
  };
  return tag.empty() || as_words(fs::path(file).filename()).find(as_words(tag)) != std::string::npos;
}

/// A split model goes by its first part.
Listing gguf_models(const Listing& listing, const std::string& tag) {
  Listing models;
  for (const std::string& file : listing) {
    if (!has_extension(file, ".gguf") || lies_beside_models(fs::path(file).filename())) continue;
    const auto part = PartName::parse(file);
    if (has_tag(file, tag)) models.insert(part ? part->of_number(1) : file);
  }
  return models;
}

std::vector<std::string> gguf_files(const HubName& name, const Listing& listing) {
  const Listing all = gguf_models(listing, ""), tagged = gguf_models(listing, name.tag);
  if (all.empty()) {
    throw bad_input("{} holds {}", name.repository,
                    name.tag.empty() ? "neither safetensors with a config.json nor a GGUF file"
                                     : "no GGUF file; leave out :" + name.tag);
  }
  if (tagged.size() != 1) {
    throw bad_input("{0} holds {1}{2}; give {0}:TAG, with a piece of the name of just one of these: {3}",
                    name.repository, tagged.empty() ? "no model" : "several models",
                    name.tag.empty() ? "" : " with " + name.tag,
                    fmt::join(tagged.empty() ? all : tagged, ", "));
  }
  std::vector<std::string> files{*tagged.begin()};
  if (const auto part = PartName::parse(files.front())) {
    for (int number = 2; number <= part->count(); ++number) files.push_back(part->of_number(number));
  }
  return files;
}

bool is_checkpoint(const HubName& name, const Listing& listing) {
  return name.tag.empty() && listing.contains("config.json") &&
         std::ranges::any_of(listing,
                             [](const std::string& file) { return has_extension(file, ".safetensors"); });
}

/// The config is judged before any weights are asked for.
std::vector<std::string> checkpoint_files(const Listing& listing, const fs::path& snapshot) {
  std::vector<std::string> files{"config.json"};
  if (snapshot.empty()) return files;
  std::string weights = read_config(snapshot / "config.json").weights_file;
  if (weights.empty()) weights = listing.contains(lone_shard) ? lone_shard : shard_index;

  for (const char* name : settings_files) {
    if (listing.contains(name)) files.emplace_back(name);
  }
  if (has_extension(weights, ".json") && fs::exists(snapshot / weights)) {
    for (const fs::path& file : Shards(Folder(snapshot), weights).files())
      files.push_back(file.lexically_relative(snapshot));
  } else {
    files.push_back(weights);
  }
  return files;
}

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

/// That of the branch `main`, or empty.
fs::path cached_snapshot(std::string repository) {
  repository.replace(repository.find('/'), 1, "--");
  const fs::path folder = hub_cache() / ("models--" + repository);
  std::string commit;
  std::ifstream(folder / "refs/main") >> commit;
  return commit.empty() ? fs::path() : folder / "snapshots" / commit;
}

Listing files_below(const fs::path& folder) {
  Listing files;
  std::error_code ignored;
  for (fs::recursive_directory_iterator item(folder, ignored), end; item != end; item.increment(ignored)) {
    if (item->is_regular_file(ignored)) files.insert(item->path().lexically_relative(folder));
  }
  return files;
}

std::string fetching_command(const HubName& name) {
  if (name.tag.empty()) return "hf download " + name.repository;
  std::string in_either_case;
  for (const unsigned char c : name.tag) {
    in_either_case += std::isalpha(c) != 0 ? fmt::format("[{:c}{:c}]", std::toupper(c), std::tolower(c))
                                           : fmt::format("{:c}", c);
  }
  return fmt::format("hf download {} --include '*{}*'", name.repository, in_either_case);
}

}  // namespace

std::optional<HubName> HubName::parse(const std::string& model) {
  const std::size_t slash = model.find('/'), colon = model.find(':');
  if (slash >= colon) return std::nullopt;
  const bool is_tagged = colon != std::string::npos;
  HubName name{model.substr(0, colon), is_tagged ? model.substr(colon + 1) : ""};
  const bool has_the_form = is_hub_word(model.substr(0, slash)) &&
                            is_hub_word(name.repository.substr(slash + 1)) &&
                            (!is_tagged || is_hub_word(name.tag));
  const bool is_a_file_name =
      std::ranges::any_of(std::array{".gguf", ".json", ".safetensors"},
                          [&](const char* end) { return has_extension(name.repository, end); });
  std::error_code ignored;
  if (!has_the_form || is_a_file_name || fs::exists(model, ignored)) return std::nullopt;
  return name;
}

std::vector<std::string> hub_files(const HubName& name, const Listing& listing, const fs::path& snapshot) {
  return is_checkpoint(name, listing) ? checkpoint_files(listing, snapshot) : gguf_files(name, listing);
}

fs::path find_in_hub_cache(const HubName& name) {
  const fs::path snapshot = cached_snapshot(name.repository);
  const Listing cached = files_below(snapshot);
  if (is_checkpoint(name, cached) || !gguf_models(cached, name.tag).empty()) {
    const std::vector<std::string> files = hub_files(name, cached, snapshot);
    if (std::ranges::all_of(files, [&](const std::string& file) { return cached.contains(file); }))
      return snapshot / files.front();
  }
  throw bad_input(
      "there is no model '{}{}{}', as a path or whole in the Hugging Face cache ({}); if it is on the hub, "
      "fetch it "
      "with\n  {}",
      name.repository, name.tag.empty() ? "" : ":", name.tag, hub_cache().string(), fetching_command(name));
}

}  // namespace deltatune
