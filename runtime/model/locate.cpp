#include "runtime/model/locate.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "runtime/model/folder.hpp"
#include "runtime/model/gguf/features.hpp"
#include "runtime/model/gguf/parts.hpp"
#include "runtime/model/hub/cache.hpp"
#include "runtime/model/safetensors/adapter.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

bool is_of_safetensors(std::string_view name) {
  return name.ends_with(".safetensors") || name.ends_with(".safetensors.index.json");
}

bool says_it_is_no_model(const fs::path& file) try {
  return !side_file_kind(open_gguf(file)).empty();
} catch (const Error&) {
  return false;  // A broken model must not make lookup fall back to another.
}

struct Contents {
  explicit Contents(const Folder& folder) : has_config(folder.find("config.json")) {
    for (const std::string& name : folder.names()) {
      const std::string lower = lower_case(name);
      has_safetensors |= is_of_safetensors(lower);
      if (!lower.ends_with(".gguf") || name.starts_with('.')) continue;
      const auto part = PartName::parse(name);
      (lies_beside_models(name) ? other_ggufs : gguf_models).insert(part ? part->of_number(1) : name);
    }
    if (gguf_models.size() < 2) return;
    for (const std::string& name : std::exchange(gguf_models, {}))
      (says_it_is_no_model(folder.file(name)) ? other_ggufs : gguf_models).insert(name);
  }

  bool has_config, has_safetensors = false;
  std::set<std::string> gguf_models, other_ggufs;
};

}  // namespace

bool lies_beside_models(const std::string& file_name) {
  const std::string name = lower_case(file_name);
  return name.find("mmproj") != std::string::npos || name.ends_with(".imatrix.gguf") ||
         std::ranges::any_of(std::array{"mtp-", "dflash-", "dspark-", "eagle3-", "imatrix"},
                             [&](const char* start) { return name.starts_with(start); });
}

std::variant<ModelShape, ConfigPath, GgufPath> locate_model(const std::string& model) {
  if (const auto name = HubName::parse(model)) {
    const fs::path file = find_in_hub_cache(*name);
    if (has_extension(file, ".json")) return ConfigPath{file};
    return GgufPath{file};
  }
  const auto size = released_shape(model);
  std::error_code ignored;
  if (!fs::is_directory(model, ignored)) {
    if (size) return *size;
    if (!fs::exists(model, ignored)) {
      throw bad_input(
          "there is no model '{}'; give a GGUF file, a checkpoint's folder, OWNER/REPO, or one of 0.8B, 2B, "
          "4B, 9B, 27B and 35B-A3B, alone or followed by :Q8_0, :Q4_K_M, :Q3_K_M, :Q2_K, :IQ3_XXS or :FP8",
          model);
    }
    if (is_of_safetensors(lower_case(model))) {
      throw bad_input("{} is only a part of a checkpoint; give the folder that holds it and its config.json",
                      model);
    }
    if (lower_case(model).ends_with(".json")) return ConfigPath{model};
    return GgufPath{model};
  }

  const Folder folder(model);
  const Contents held(folder);
  // Folders of GGUF files often come with the original's config.json.
  if (held.has_config && (held.has_safetensors || held.gguf_models.empty()))
    return ConfigPath{folder.file("config.json")};
  if (held.gguf_models.size() == 1) return GgufPath{folder.file(*held.gguf_models.begin())};
  if (held.gguf_models.size() > 1) {
    throw bad_input("{} holds several models; give one of its files: {}", model,
                    fmt::join(held.gguf_models, ", "));
  }
  if (size) return *size;  // Only a model wins over the size that it is named like.
  refuse_adapter(folder);
  if (!held.other_ggufs.empty()) {
    throw bad_input(
        "{} holds only vision, draft or imatrix files ({}); download the model's own GGUF file too", model,
        fmt::join(held.other_ggufs, ", "));
  }
  if (folder.find("snapshots")) {
    throw bad_input("{} has no config.json; give one of the folders in its snapshots folder", model);
  }
  throw bad_input("{} holds neither a config.json nor a GGUF file; give the folder that does", model);
}

}  // namespace deltatune
