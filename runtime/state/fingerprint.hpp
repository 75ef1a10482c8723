#pragma once

#include <future>
#include <string>

#include "runtime/model/checkpoint.hpp"

namespace deltatune {

/// Hashes that tell models apart by their shape and weights. Names and shards do not count, nor does widening
/// 16-bit values. Saved states hold them, so they must never change.
///
/// Each is computed when it is first asked for, by any thread, so this keeps the checkpoint mapped.
class Fingerprint {
 public:
  explicit Fingerprint(Checkpoint checkpoint);

  /// Of every weight.
  [[nodiscard]] const std::string& whole() const { return whole_.get(); }

  /// Of an even sample of each large tensor, as in states of versions 1 and 2.
  [[nodiscard]] const std::string& sampled() const { return sampled_.get(); }

 private:
  std::shared_future<std::string> whole_, sampled_;
};

}  // namespace deltatune
