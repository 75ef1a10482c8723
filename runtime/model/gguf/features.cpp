#include "runtime/model/gguf/features.hpp"

#include <algorithm>
#include <array>

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

/// The beginnings of the keys under the architecture's name that are read, or that have no bearing on text.
constexpr auto known_keys = std::to_array<std::string_view>({"attention.causal",
                                                             "attention.head_count",
                                                             "attention.key_length",
                                                             "attention.layer_norm_rms_epsilon",
                                                             "attention.recurrent_layers",
                                                             "attention.value_length",
                                                             "block_count",
                                                             "classifier.",
                                                             "context_length",
                                                             "embedding_length",
                                                             "expert_count",
                                                             "expert_feed_forward_length",
                                                             "expert_shared_feed_forward_length",
                                                             "expert_used_count",
                                                             "feed_forward_length",
                                                             "full_attention_interval",
                                                             "image_",
                                                             "mrope_",
                                                             "nextn_",
                                                             "pooling_type",
                                                             "rope.dimension_",
                                                             "rope.freq_base",
                                                             "rope.mrope_",
                                                             "rope.scaling.",
                                                             "ssm.conv_kernel",
                                                             "ssm.group_count",
                                                             "ssm.inner_size",
                                                             "ssm.state_size",
                                                             "ssm.time_step_rank",
                                                             "ssm.v_head_reordered",
                                                             "video_",
                                                             "vision",
                                                             "vocab_size"});

std::string key_prefix(const Gguf& gguf) { return has_experts(gguf) ? "qwen35moe." : "qwen35."; }

/// A key of the architecture is a hyperparameter. Others are notes, unless they tell of transformed weights.
bool changes_the_maths(std::string_view key, const Json& value, std::string_view prefix) {
  if (value.is_boolean() ? !value.get<bool>() : value == 0 || value.empty()) return false;
  if (key.starts_with(prefix)) {
    return std::ranges::none_of(known_keys,
                                [&](auto known) { return key.substr(prefix.size()).starts_with(known); });
  }
  return names_a_weight_transform(key);
}

}  // namespace

std::string_view side_file_kind(const Gguf& gguf) {
  const Json kind = gguf.metadata.value("general.type", Json("model"));
  const Json architecture = gguf.metadata.value("general.architecture", Json());
  if (kind == "mmproj" || architecture == "clip") return "a vision encoder (mmproj)";
  if (kind == "imatrix") return "an importance matrix (imatrix)";
  if (kind == "adapter") return "a LoRA adapter";
  if (architecture == "dflash" || architecture == "dspark" || architecture == "eagle3")
    return "a draft model";
  const auto has_tensor_with = [&](std::string_view part) {
    return std::any_of(gguf.tensors.begin(), gguf.tensors.end(),
                       [&](const auto& entry) { return entry.first.find(part) != std::string_view::npos; });
  };
  const bool is_lone_block =
      has_tensor_with(".nextn.") &&
      (gguf.tensors.contains("blk.0.nextn.eh_proj.weight") || !has_tensor_with("blk.0."));
  return is_lone_block ? "a multi-token prediction (MTP) block" : "";
}

bool has_experts(const Gguf& gguf) {
  return gguf.metadata.value("general.architecture", Json()) == "qwen35moe";
}

ConfigFields hyperparameters_of(const Gguf& gguf) {
  return {{&gguf.metadata}, gguf.origin, key_prefix(gguf)};
}

void refuse_unsupported(const Gguf& gguf) {
  if (gguf.metadata.value("general.type", Json()) == "adapter") {
    throw bad_input(
        "{} is a LoRA adapter; merge it into its model with llama-export-lora, and give the result",
        gguf.origin);
  }
  if (const std::string_view kind = side_file_kind(gguf); !kind.empty())
    throw bad_input("{} is {}, not a model; give the model's own GGUF file", gguf.origin, kind);

  if (!has_experts(gguf) && gguf.metadata.value("general.architecture", Json()) != "qwen35") {
    throw gguf.fields().refusal(
        "general.architecture",
        "this architecture is not supported; use a Qwen3.5 model (qwen35 or qwen35moe)");
  }
  const ConfigFields fields = hyperparameters_of(gguf);
  if (!has_experts(gguf) && fields.find("expert_count") != nullptr && *fields.find("expert_count") != 0)
    throw fields.refusal("expert_count", "only the architecture qwen35moe has experts");
  fields.expect("rope.scaling.type", {"none"});
  if (fields.find("rope.scaling.type") == nullptr) fields.expect("rope.scaling.factor", {1, 0});
  fields.expect("rope.scaling.attn_factor", {1});
  fields.expect("attention.causal", {true});
  const std::string prefix = key_prefix(gguf);
  for (const auto& [key, value] : gguf.metadata.get_ref<const Json::object_t&>()) {
    if (changes_the_maths(key, value, prefix))
      throw gguf.fields().refusal(excerpt(key).c_str(), value, other_maths_advice);
  }
}

}  // namespace deltatune
