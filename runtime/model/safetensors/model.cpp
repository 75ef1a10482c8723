#include "runtime/model/safetensors/model.hpp"

#include <cstring>

#include "runtime/model/config.hpp"
#include "runtime/model/config_fields.hpp"
#include "runtime/model/layout.hpp"
#include "runtime/model/mixes.hpp"
#include "runtime/model/safetensors/adapter.hpp"
#include "runtime/model/safetensors/experts.hpp"
#include "runtime/model/tokenizer_files.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

/// What the text model's names begin with. It depends on the class that saved them, and some releases of
/// transformers repeated `language_model.`.
std::string text_prefix(const Shards& shards) {
  constexpr int most_repeats = 8;
  for (std::string prefix : {"model.", ""}) {
    for (int repeats = 0; repeats <= most_repeats; ++repeats, prefix += "language_model.") {
      if (shards.contains(prefix + "norm.weight")) return prefix;
    }
  }
  return "model.language_model.";
}

/// MLX also adds 1 to the norms, which no shape shows.
void refuse_mlx(Shards& shards, const Checkpoint& checkpoint) {
  const auto refusal = [&](std::string_view sign) {
    return bad_input("{} is an MLX conversion ({}); use the checkpoint that it was made from, or a GGUF file",
                     checkpoint.origin, sign);
  };
  if (shards.contains("language_model.model.norm.weight"))
    throw refusal("its names begin with language_model.model");
  for (const LayerTensors& layer : checkpoint.layers) {
    const auto* mixer = std::get_if<DeltaNetTensors>(&layer.mixer);
    if (mixer == nullptr || mixer->conv.columns == 1 || !shards.contains(mixer->conv.name)) continue;
    const std::vector<std::size_t>& shape = shards.stored(mixer->conv.name).shape;
    if (shape == std::vector<std::size_t>{mixer->conv.rows, mixer->conv.columns, 1})
      throw refusal(fmt::format("{} has shape {}", mixer->conv.name, describe_shape(shape)));
  }
}

bool same_values(const Tensor& a, const Tensor& b) {
  return a.type == b.type && std::memcmp(a.data, b.data, bytes_of(a.type, a.size())) == 0;
}

/// The stacks of experts are left to `bind_expert_stacks`.
void bind_by_name(Shards& shards, const std::vector<Tensor*>& tensors) {
  for (Tensor* tensor : tensors) {
    if (tensor->name.find(".mlp.experts.") == std::string::npos) shards.bind(*tensor);
  }
}

/// As in transformers, either of two tied matrices stands for both, and a stored head that differs from the
/// embedding wins over the config.
void bind_tensors(Shards& shards, Checkpoint& checkpoint) {
  const bool tied_head_is_stored = checkpoint.shape.tied_head && shards.contains(checkpoint.head.name);
  if (tied_head_is_stored && !shards.contains(checkpoint.embedding.name))
    checkpoint.embedding.name = checkpoint.head.name;
  bind_by_name(shards, tensors_of(checkpoint));
  for (LayerTensors& layer : checkpoint.layers) {
    if (layer.experts) bind_expert_stacks(shards, *layer.experts);
  }
  if (tied_head_is_stored) {
    shards.bind(checkpoint.head);
    checkpoint.shape.tied_head = same_values(checkpoint.head, checkpoint.embedding);
  }
  if (checkpoint.shape.tied_head) checkpoint.head = checkpoint.embedding;
}

/// Within the text model, ignoring a bias or a scale would change the result. Beside it there may be heads
/// for other tasks.
void check_stray_tensors(const Shards& shards, const std::string& prefix, Checkpoint& checkpoint) {
  std::set<std::string> stray = shards.unbound();
  std::erase_if(stray, [](const std::string& name) {
    return std::ranges::any_of(std::array{".visual.", ".mtp.", ".rotary_emb."}, [&](const char* part) {
      return ('.' + name).find(part) != std::string::npos;
    });
  });
  for (const std::string& name : stray) {
    if ((!prefix.empty() && name.starts_with(prefix)) || name.starts_with("lm_head.") ||
        name.find("layers.") != std::string::npos || names_a_weight_transform(name)) {
      throw bad_input("{}: tensor {} is no part of the Qwen3.5 model that the config and the index describe",
                      checkpoint.origin, excerpt(name));
    }
  }
  if (stray.empty()) return;
  checkpoint.warnings.push_back(fmt::format(
      "{}: tensor {}{} left out, as no logit depends on it", checkpoint.origin, excerpt(*stray.begin()),
      stray.size() == 1 ? " is" : fmt::format(", like {} more, is", stray.size() - 1)));
}

/// Only its tensors tell which of a checkpoint's matrices are in FP8.
void record_types(Checkpoint& checkpoint) {
  if (checkpoint.embedding.type == WeightType::fp8) {
    throw bad_input("{}: tensor {} is {}; use a checkpoint that leaves the embedding in BF16",
                    checkpoint.origin, checkpoint.embedding.name, fp8_type_name);
  }
  WeightTypes& types = checkpoint.shape.types;
  types = {checkpoint.embedding.type, checkpoint.head.type};
  for (const LayerTensors& layer : checkpoint.layers) types.layers.push_back(types_of(layer));
}

MtpBlock bind_mtp_block(const std::shared_ptr<Shards>& shards, const ModelConfig& config,
                        const std::filesystem::path& config_path) {
  if (!config.declares_mtp_block)
    throw bad_input("{} does not set mtp_num_hidden_layers to 1", config_path.string());
  MtpBlock block = lay_out_mtp_block(config.shape);
  bind_by_name(*shards, tensors_of_block(block));
  if (block.layer.experts) bind_expert_stacks(*shards, *block.layer.experts);
  if (config.quantisation != Quantisation::none) block.types = {block.in.type, types_of(block.layer)};
  block.storage = shards;
  return block;
}

/// Older checkpoints have no such file, and keep these settings in `config`.
void read_generation_config(const Folder& folder, const std::filesystem::path& config,
                            Checkpoint& checkpoint) {
  const std::filesystem::path file = folder.find("generation_config.json").value_or(config);
  const Json settings = read_settings(file);
  const ConfigFields fields({&settings}, file.string());
  refuse_other_maths(settings, file.string());
  if (file != config) fields.collect_ids("eos_token_id", checkpoint.end_tokens);
  checkpoint.chat_sampling = sampling_of_generation_config(fields);
}

}  // namespace

ModelShape shape_of_safetensors(const std::filesystem::path& config_path) {
  const ModelConfig config = read_config(config_path);
  if (config.quantisation == Quantisation::none) return config.shape;
  const Folder folder(config_path.parent_path());
  const bool has_weights =
      !config.weights_file.empty() || folder.find(lone_shard) || folder.find(shard_index);
  return has_weights ? open_safetensors(config_path).shape : with_mix(config.shape, "fp8").value();
}

Checkpoint open_safetensors(const std::filesystem::path& config_path) {
  const Folder folder(config_path.parent_path());
  refuse_adapter(folder);
  const ModelConfig config = read_config(config_path);
  const auto shards = std::make_shared<Shards>(folder, config.weights_file, config.quantisation);
  refuse_adapter(*shards);

  const std::string prefix = text_prefix(*shards);
  Checkpoint checkpoint = lay_out(config.shape, prefix);
  checkpoint.origin = folder.path();
  checkpoint.storage = shards;
  refuse_mlx(*shards, checkpoint);
  bind_tensors(*shards, checkpoint);
  check_stray_tensors(*shards, prefix, checkpoint);
  if (config.quantisation != Quantisation::none) record_types(checkpoint);

  checkpoint.end_tokens = config.end_tokens;
  read_generation_config(folder, config_path, checkpoint);
  checkpoint.open_mtp_block = [=] { return bind_mtp_block(shards, config, config_path); };
  checkpoint.read_tokenizer_files = [folder] { return read_tokenizer_files(folder); };
  return checkpoint;
}

}  // namespace deltatune
