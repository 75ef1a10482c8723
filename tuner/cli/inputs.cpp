#include "tuner/cli/inputs.hpp"

#include <set>

#include "runtime/profile/store.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/json.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr const char* shard_index = "model.safetensors.index.json";

void add_shards(const fs::path& folder, Paths& files) try {
  const Json index = read_json(folder / shard_index);
  if (!index.contains("weight_map")) return;
  std::set<std::string> shards;
  for (const Json& shard : index["weight_map"]) {
    if (shard.is_string()) shards.insert(shard.get<std::string>());
  }
  for (const std::string& shard : shards) files.push_back(folder / shard);
} catch (const Error&) {
  return;  // There is no index, or loading the model will say what is wrong with it.
}

void add_checkpoint(const fs::path& folder, Paths& files) {
  for (const char* name :
       {"config.json", "generation_config.json", "adapter_config.json", "model.safetensors", shard_index,
        "tokenizer.json", "tokenizer_config.json", "added_tokens.json", "special_tokens_map.json",
        "vocab.json", "merges.txt", "chat_template.jinja"}) {
    files.push_back(folder / name);
  }
  add_shards(folder, files);
}

/// Every part of NAME-00001-of-00003.gguf, and nothing for a file that is whole.
void add_gguf_parts(const fs::path& first, Paths& files) {
  constexpr std::size_t digits = 5;
  const std::string name = first.filename();
  const std::size_t of = name.rfind("-of-");
  if (of == std::string::npos || of < digits) return;
  for (const fs::path& file : files_in(fs::absolute(first).parent_path())) {
    const std::string other = file.filename();
    if (other.starts_with(name.substr(0, of - digits)) && other.ends_with(name.substr(of)))
      files.push_back(file);
  }
}

void add_model(const fs::path& model, Paths& files) {
  std::error_code missing;
  if (fs::is_directory(model, missing)) return add_checkpoint(model, files);
  if (!fs::exists(model, missing)) return;
  files.push_back(model);
  if (has_extension(model, ".json")) add_checkpoint(model.parent_path(), files);
  add_gguf_parts(model, files);
}

}  // namespace

std::vector<fs::path> input_files(const std::string& model, const std::string& profile,
                                  const fs::path& bundle) {
  Paths files = profile.empty() ? user_profile_files() : profile == "none" ? Paths() : Paths{profile};
  add_model(model, files);
  for (const fs::path& item : files_in(bundle)) {
    files.push_back(item);
    for (const fs::path& kernel : files_in(item)) files.push_back(kernel);
  }
  return files;
}

}  // namespace deltatune
