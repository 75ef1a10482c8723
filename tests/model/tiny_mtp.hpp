#pragma once

#include "runtime/model/safetensors/file.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/mapped_file.hpp"
#include "tests/harness/sandbox.hpp"

namespace deltatune {

/// Joins the tiny model and its trained MTP block in the folder tiny-mtp, whose path it gives.
inline std::string write_tiny_mtp(Sandbox& box) {
  namespace fs = std::filesystem;
  const fs::path data = fs::canonical(DELTATUNE_TEST_DATA), folder = box.path("tiny-mtp");
  fs::create_directory(folder);
  for (const char* file : {"tiny-model/model.safetensors-00001-of-00001.safetensors",
                           "tiny-model/tokenizer.json", "tiny-mtp/mtp.safetensors"})
    fs::create_symlink(data / file, folder / fs::path(file).filename());

  Json config = read_json(data / "tiny-model/config.json");
  config["text_config"]["mtp_num_hidden_layers"] = 1;
  box.write("tiny-mtp/config.json", config.dump());

  Json index = read_json(data / "tiny-model/model.safetensors.index.json");
  const MappedFile block(folder / "mtp.safetensors");
  for (const auto& [name, tensor] : parse_safetensors(block.bytes(), "the block").tensors)
    index["weight_map"][name] = "mtp.safetensors";
  box.write("tiny-mtp/model.safetensors.index.json", index.dump());
  return folder;
}

}  // namespace deltatune
