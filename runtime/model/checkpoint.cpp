#include "runtime/model/checkpoint.hpp"

#include <cstring>
#include <optional>

#include "runtime/model/config.hpp"
#include "runtime/model/layout.hpp"
#include "runtime/model/shards.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

/// A checkpoint that happens to be named like a size is still a checkpoint.
std::optional<ModelShape> shape_for_size(const std::string& model) {
  std::error_code ignored;
  return fs::exists(fs::path(model) / "config.json", ignored) ? std::nullopt : released_shape(model);
}

/// Symlinks are not resolved: the files of a Hugging Face snapshot lie side by side only as links.
fs::path find_config(const fs::path& model) {
  std::error_code ignored;
  if (!fs::exists(model, ignored)) {
    throw bad_input("there is no model '{}'; give a checkpoint's folder, or one of 0.8B, 2B, 4B, 9B and 27B",
                    model.string());
  }
  if (!fs::is_directory(model, ignored)) {
    if (model.extension() == ".json") return model.has_parent_path() ? model : "." / model;
    throw bad_input("{} is not a model; give the folder that holds config.json and the safetensors files",
                    model.string());
  }
  if (!fs::exists(model / "config.json", ignored) && fs::is_directory(model / "snapshots", ignored)) {
    throw bad_input("{} has no config.json; give one of the folders in its snapshots folder", model.string());
  }
  return model / "config.json";
}

bool same_values(const Tensor& a, const Tensor& b) {
  return a.type == b.type && std::memcmp(a.data, b.data, bytes_of(a.type, a.size())) == 0;
}

}  // namespace

ModelShape read_shape(const std::string& model) {
  if (const auto shape = shape_for_size(model)) return *shape;
  return read_config(find_config(model)).shape;
}

Checkpoint open_checkpoint(const std::string& model) {
  if (const auto shape = shape_for_size(model)) return random_checkpoint(*shape);

  const fs::path config_path = find_config(model);
  const ModelConfig config = read_config(config_path);
  const auto shards = std::make_shared<Shards>(config_path.parent_path());
  const bool text_only = shards->contains("model.embed_tokens.weight");

  Checkpoint checkpoint = lay_out(config.shape, text_only ? "model." : "model.language_model.");
  for (Tensor* tensor : tensors_of(checkpoint)) shards->bind(*tensor);
  // As in transformers, a stored head that differs from the embedding wins over the config.
  if (checkpoint.shape.tied_head && shards->contains(checkpoint.head.name)) {
    shards->bind(checkpoint.head);
    checkpoint.shape.tied_head = same_values(checkpoint.head, checkpoint.embedding);
  }
  if (checkpoint.shape.tied_head) checkpoint.head = checkpoint.embedding;

  checkpoint.end_tokens = config.end_tokens;
  checkpoint.folder = config_path.parent_path();
  checkpoint.storage = shards;
  return checkpoint;
}

}  // namespace deltatune
