#pragma once

#include <memory>
#include <string>
#include <vector>

#include "deltatune/model.hpp"
#include "runtime/backend/backend.hpp"
#include "runtime/device/device.hpp"
#include "runtime/model/shape.hpp"
#include "runtime/scheduler/generator.hpp"

namespace deltatune {

/// What stands behind a Model.
struct LoadedModel {
  /// Refuses an id that has no row in the embedding.
  void check_ids(Ids tokens) const;

  /// Also refuses no tokens at all, and more than there are positions for after `length`.
  void check_prompt(Ids tokens, int length = 0) const;

  ModelInfo info;
  ModelShape shape;
  std::string fingerprint;
  Lexicon lexicon;
  std::unique_ptr<Device> device;  ///< Null on the CPU.
  std::unique_ptr<Backend> backend;
};

}  // namespace deltatune
