#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/model/gguf/file.hpp"

namespace deltatune {

/// The name of one part of a split file, such as NAME-00002-of-00003.gguf.
struct PartName {
  static std::optional<PartName> parse(const std::string& name);

  /// Of another part, counted from one.
  [[nodiscard]] std::string of_number(int number) const;
  [[nodiscard]] int count() const;

  std::string before, after;  ///< The part's number.
};

/// Maps a file. The first part of a split one comes with the tensors of all parts.
Gguf open_gguf(const std::filesystem::path& path);

}  // namespace deltatune
