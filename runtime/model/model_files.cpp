#include "runtime/model/model_files.hpp"

#include "deltatune/error.hpp"
#include "runtime/model/config.hpp"
#include "runtime/model/gguf/parts.hpp"
#include "runtime/model/locate.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/model/safetensors/shards.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

void list_checkpoint(const fs::path& config, std::vector<fs::path>& files) {
  const Folder folder(config.parent_path());
  files.push_back(config);
  for (const char* name : {"config.json", lone_shard, shard_index, "vocab.json", "merges.txt"})
    files.push_back(folder.file(name));
  for (const char* name : settings_files) files.push_back(folder.file(name));
  const Shards shards(folder, read_config(config).weights_file);
  for (const fs::path& file : shards.files()) files.push_back(file);
}

void list_gguf(const fs::path& first, std::vector<fs::path>& files) {
  files.push_back(first);
  for (const fs::path& file : mtp_files_beside(first)) files.push_back(file);
  const Folder folder(first.parent_path());
  for (const std::string& name : folder.names()) {
    const auto part = PartName::parse(name);
    if (part && lower_case(part->of_number(1)) == lower_case(first.filename().string()))
      files.push_back(folder.file(name));
  }
}

}  // namespace

std::vector<fs::path> model_files(const std::string& model) {
  std::vector<fs::path> files;
  try {
    const auto found = locate_model(model);
    if (const auto* path = std::get_if<ConfigPath>(&found)) list_checkpoint(*path, files);
    if (const auto* path = std::get_if<GgufPath>(&found)) list_gguf(*path, files);
    return files;
  } catch (const Error&) {
    return files;  // Loading the model will say what is wrong with it.
  }
}

}  // namespace deltatune
