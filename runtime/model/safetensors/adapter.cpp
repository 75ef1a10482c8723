#include "runtime/model/safetensors/adapter.hpp"

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {

void refuse_adapter(const Folder& folder) {
  if (const auto file = folder.find("adapter_config.json")) {
    throw bad_input(
        "{}: adapters are not applied. Move the adapter_* files to a folder of their own, ADAPTER. "
        "Unless the weights are merged already, merge the LoRA with peft: "
        "PeftModel.from_pretrained(base_model, ADAPTER).merge_and_unload().save_pretrained(NEW), "
        "then copy the tokenizer's files to NEW and give that",
        file->string());
  }
}

void refuse_adapter(const Shards& shards) {
  for (const std::string& name : shards.unbound()) {
    if (name.find(".lora_") == std::string::npos) continue;
    throw bad_input(
        "{}: tensor {} belongs to a LoRA; merge it with peft's merge_and_unload(), and save the result",
        shards.listing().string(), excerpt(name));
  }
}

}  // namespace deltatune
