#include "runtime/model/hub/hub.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "runtime/model/config.hpp"
#include "runtime/model/gguf/parts.hpp"
#include "runtime/model/locate.hpp"
#include "runtime/model/safetensors/shards.hpp"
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

std::vector<std::string> gguf_files(const HubName& name, const Listing& listing) {
  const Listing all = gguf_models(listing, ""), tagged = gguf_models(listing, name.tag);
  if (all.empty()) {
    throw bad_input("{} holds {}", name.repository,
                    name.tag.empty() ? "neither safetensors with a config.json nor a GGUF file"
                                     : "no GGUF file; leave out :" + name.tag);
  }
  if (tagged.size() != 1) {
    throw bad_input(
        "{0} holds {1}{2}; give {0}:NAME, with one of these or a piece of its name that is unique: {3}",
        name.repository, tagged.empty() ? "no model" : "several models",
        name.tag.empty() ? "" : " with " + name.tag, fmt::join(tagged.empty() ? all : tagged, ", "));
  }
  std::vector<std::string> files{*tagged.begin()};
  if (const auto part = PartName::parse(files.front())) {
    for (int number = 2; number <= part->count(); ++number) files.push_back(part->of_number(number));
  }
  return files;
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

}  // namespace

std::optional<HubName> HubName::parse(const std::string& model) {
  const std::size_t slash = model.find('/'), colon = model.find(':');
  if (slash >= colon) return std::nullopt;
  const bool is_tagged = colon != std::string::npos;
  HubName name{model.substr(0, colon), is_tagged ? model.substr(colon + 1) : ""};
  const bool has_the_form = is_hub_word(model.substr(0, slash)) &&
                            is_hub_word(name.repository.substr(slash + 1)) &&
                            (!is_tagged || !name.tag.empty());
  const bool is_a_file_name =
      std::ranges::any_of(std::array{".gguf", ".json", ".safetensors"},
                          [&](const char* end) { return has_extension(name.repository, end); });
  std::error_code ignored;
  if (!has_the_form || is_a_file_name || fs::exists(model, ignored)) return std::nullopt;
  return name;
}

Listing gguf_models(const Listing& listing, const std::string& tag) {
  Listing models, exact;
  for (const std::string& file : listing) {
    if (!has_extension(file, ".gguf")) continue;
    const auto part = PartName::parse(file);
    const std::string model = part ? part->of_number(1) : file;
    if (lower_case(file) == lower_case(tag) || lower_case(file) == lower_case(tag) + ".gguf")
      exact.insert(model);
    if (!lies_beside_models(fs::path(file).filename()) && has_tag(file, tag)) models.insert(model);
  }
  return exact.empty() ? models : exact;
}

bool is_checkpoint(const HubName& name, const Listing& listing) {
  return name.tag.empty() && listing.contains("config.json") &&
         std::ranges::any_of(listing,
                             [](const std::string& file) { return has_extension(file, ".safetensors"); });
}

std::vector<std::string> hub_files(const HubName& name, const Listing& listing, const fs::path& snapshot) {
  return is_checkpoint(name, listing) ? checkpoint_files(listing, snapshot) : gguf_files(name, listing);
}

bool HubName::is_below_local_folder() const {
  std::error_code ignored;
  return fs::is_directory(fs::path(repository).parent_path(), ignored);
}

}  // namespace deltatune
