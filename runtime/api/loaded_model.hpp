#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "deltatune/model.hpp"
#include "runtime/api/chat_settings.hpp"
#include "runtime/backend/backend.hpp"
#include "runtime/cache/prefix_cache.hpp"
#include "runtime/device/device.hpp"
#include "runtime/model/shape.hpp"
#include "runtime/serve/draft_policy.hpp"
#include "runtime/serve/generator.hpp"
#include "runtime/state/fingerprint.hpp"
#include "runtime/support/owning_process.hpp"

namespace deltatune {

/// What stands behind a Model.
struct LoadedModel {
  static const LoadedModel& of(const Model& model) { return *model.loaded_; }

  /// Refuses an id that has no row in the embedding.
  void check_ids(Ids tokens) const;

  /// Also refuses no tokens at all, and more than there are positions for after `length`.
  void check_prompt(Ids tokens, int length = 0) const;

  /// Refuses a model that has none.
  [[nodiscard]] const Tokenizer& tokenizer() const;

  OwningProcess process;
  ModelInfo info;
  ModelShape shape;
  std::unique_ptr<const Fingerprint> fingerprint;
  std::vector<std::filesystem::path> input_files;  ///< Absolute, as the working folder may change.
  Vocabulary vocab;
  std::unique_ptr<const ChatSettings> chat;
  std::unique_ptr<Device> device;  ///< Null on the CPU.
  std::unique_ptr<Backend> backend;
  std::unique_ptr<PrefixCache> prefixes;
  DraftPolicy drafts;
  std::int64_t token_capacity = 0;  ///< Of one sequence, in the memory that was free after loading.
};

}  // namespace deltatune
