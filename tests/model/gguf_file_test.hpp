#pragma once

#include <fmt/core.h>

#include "tests/harness/sandbox.hpp"
#include "tests/model/gguf_draft.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {

constexpr const char* grouped_gguf = DELTATUNE_TEST_DATA "/tiny-gguf/grouped-Q4_K_M.gguf";
constexpr const char* every_type_gguf = DELTATUNE_TEST_DATA "/tiny-gguf/tied-every-type.gguf";

/// A small model as a GGUF file, to change at will.
class GgufFile : public testing::Test {
 protected:
  std::string written(const char* name = "model.gguf") { return box.write(name, draft.bytes()); }

  /// As llama-gguf-split does it: the metadata in the first part, and the tensors dealt out to the others.
  std::vector<std::string> written_in_parts() {
    std::vector<GgufDraft> parts(3);
    parts[0].metadata = draft.metadata;
    for (const auto& entry : draft.tensors) parts[1 + entry.first.size() % 2].tensors.insert(entry);
    std::vector<std::string> paths;
    for (GgufDraft& part : parts) {
      part.metadata.update({{"split.no", paths.size()}, {"split.count", parts.size()}});
      paths.push_back(box.write(fmt::format("m-{:05}-of-00003.gguf", paths.size() + 1), part.bytes()));
    }
    return paths;
  }

  static testing::AssertionResult is_refused(const std::string& path,
                                             std::initializer_list<std::string_view> words) {
    return refuses([&] { open_checkpoint(path).read_tokenizer_files(); }, words);
  }

  Sandbox box;
  const Checkpoint original = random_checkpoint(small_grouped_shape());
  GgufDraft draft = GgufDraft::convert(original);
};

}  // namespace deltatune
