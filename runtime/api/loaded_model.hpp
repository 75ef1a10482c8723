#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "deltatune/model.hpp"
#include "runtime/backend/backend.hpp"
#include "runtime/chat/dialect.hpp"
#include "runtime/device/device.hpp"
#include "runtime/model/shape.hpp"
#include "runtime/scheduler/generator.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

/// What stands behind a Model.
struct LoadedModel {
  /// Refuses an id that has no row in the embedding.
  void check_ids(Ids tokens) const;

  /// Also refuses no tokens at all, and more than there are positions for after `length`.
  void check_prompt(Ids tokens, int length = 0) const;

  /// Refuses a model that has none.
  [[nodiscard]] const Tokenizer& tokenizer() const;

  /// A template that is not known gets its warning at the first call, so that only those who chat see it.
  [[nodiscard]] chat::Dialect chat_dialect() const;

  ModelInfo info;
  ModelShape shape;
  std::string fingerprint;
  Lexicon lexicon;
  chat::Recognition chat_template;
  mutable std::atomic<bool> chat_template_reported = false;
  Decoding chat_decoding;
  Warn warn;
  std::unique_ptr<Device> device;  ///< Null on the CPU.
  std::unique_ptr<Backend> backend;
};

}  // namespace deltatune
