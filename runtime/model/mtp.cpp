#include "runtime/model/mtp.hpp"

#include "runtime/model/config.hpp"
#include "runtime/model/gguf/model.hpp"
#include "runtime/model/gguf/parts.hpp"
#include "runtime/model/locate.hpp"
#include "runtime/model/safetensors/shards.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

MtpBlock open_draft_model(const std::filesystem::path& file, const ModelShape& shape) try {
  return mtp_block_of(std::make_shared<const Gguf>(open_gguf(file)), shape);
} catch (const Error& error) {
  throw bad_input("the draft model cannot be used: {}; give this model's own mtp-*.gguf", error.what());
}

MtpBlock find_mtp_block(const Checkpoint& checkpoint, const std::string& model) {
  std::string cause;
  const auto attempt = [&](const auto& open) -> std::optional<MtpBlock> {
    try {
      return open();
    } catch (const Error& error) {
      cause += fmt::format("{}{}", cause.empty() ? "" : "; and ", error.what());
      return std::nullopt;
    }
  };
  if (auto own = attempt(checkpoint.open_mtp_block)) return *own;
  const auto found = locate_model(model);
  if (const auto* path = std::get_if<GgufPath>(&found)) {
    for (const std::filesystem::path& file : mtp_files_beside(*path)) {
      if (auto block = attempt([&] { return open_draft_model(file, checkpoint.shape); })) return *block;
    }
  }
  throw bad_input(
      "the model has no MTP block to draft with ({}); name one with --draft-model, or use lookup:N", cause);
}

bool declares_a_block_without_weights(const ConfigPath& path) {
  const Folder folder(path.parent_path());
  const ModelConfig config = read_config(path);
  return config.declares_mtp_block && config.weights_file.empty() && !folder.find(lone_shard) &&
         !folder.find(shard_index);
}

}  // namespace

Checkpoint with_mtp_block(Checkpoint checkpoint, const std::string& model,
                          const std::filesystem::path& draft_model) {
  checkpoint.mtp = draft_model.empty() ? find_mtp_block(checkpoint, model)
                                       : open_draft_model(draft_model, checkpoint.shape);
  checkpoint.shape.mtp = checkpoint.mtp->types;
  return checkpoint;
}

ModelShape with_mtp_block(ModelShape shape, const std::string& model,
                          const std::filesystem::path& draft_model) {
  const auto found = locate_model(model);
  const auto* config = std::get_if<ConfigPath>(&found);
  if (!draft_model.empty()) {
    shape.mtp = open_draft_model(draft_model, shape).types;
  } else if (std::holds_alternative<ModelShape>(found) ||
             (config != nullptr && declares_a_block_without_weights(*config))) {
    shape.mtp = random_mtp_types(shape);
  } else {
    shape.mtp = find_mtp_block(open_checkpoint(model), model).types;
  }
  return shape;
}

Checkpoint without_mtp_block(Checkpoint checkpoint) {
  checkpoint.mtp.reset();
  checkpoint.shape.mtp.reset();
  return checkpoint;
}

std::vector<std::filesystem::path> mtp_files_beside(const std::filesystem::path& gguf) {
  const Folder folder(gguf.parent_path());
  const std::string namesake = "mtp-" + lower_case(gguf.filename().string());
  std::vector<std::filesystem::path> files;
  for (const std::string& name : folder.names()) {
    const std::string lower = lower_case(name);
    if (lower.starts_with("mtp-") && lower.ends_with(".gguf"))
      files.insert(lower == namesake ? files.begin() : files.end(), folder.file(name));
  }
  return files;
}

}  // namespace deltatune
