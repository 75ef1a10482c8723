#pragma once

#include <filesystem>
#include <string_view>

#include "runtime/support/descriptor.hpp"

namespace deltatune {

/// A temporary file beside its target, for atomic replacement. Failures throw std::system_error. It is
/// locked while its writer lives, which tells it from one that a killed writer left.
class TemporaryFile {
 public:
  /// Takes on the owner and the mode of `target`, if that exists, and otherwise `new_mode`.
  TemporaryFile(std::filesystem::path target, mode_t new_mode);
  ~TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  void append(std::string_view bytes) const { file_.write(bytes); }

  /// Replaces the target atomically and durably.
  void publish();

 private:
  void create(mode_t mode);

  std::filesystem::path target_, path_;
  Descriptor file_;
};

void remove_abandoned_files(const std::filesystem::path& folder);

}  // namespace deltatune
