#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "deltatune/model.hpp"
#include "runtime/device/device.hpp"
#include "runtime/backend/backend.hpp"
#include "runtime/model/shape.hpp"
#include "runtime/text/tokenizer.hpp"

namespace deltatune {

/// What stands behind a Model.
struct LoadedModel {
  [[nodiscard]] bool is_end_token(Token token) const {
    return std::find(end_tokens.begin(), end_tokens.end(), token) != end_tokens.end();
  }

  /// Refuses an id that has no row in the embedding.
  void check_ids(const std::vector<Token>& tokens) const;

  ModelInfo info;
  ModelShape shape;
  std::string fingerprint;
  std::optional<Tokenizer> tokenizer;
  int token_count = 0;  ///< Logits from here on are padding.
  std::vector<Token> end_tokens;
  std::unique_ptr<Device> device;  ///< Null on the CPU.
  std::unique_ptr<Backend> backend;
};

/// What stands behind a Sequence.
struct RunningSequence {
  std::shared_ptr<const LoadedModel> model;
  std::unique_ptr<SequenceState> state;
  int capacity = 0;
  bool intact = true;  ///< False once a change has failed partway.
};

}  // namespace deltatune
