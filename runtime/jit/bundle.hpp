#pragma once

#include <filesystem>
#include <optional>

#include "runtime/device/kernel_spec.hpp"
#include "runtime/jit/binary.hpp"
#include "runtime/support/embedded.hpp"

namespace deltatune {

/// A folder of kernels compiled ahead of time. It belongs to the build of the library that has `sources`.
class Bundle {
 public:
  /// A folder that is no bundle, or another build's, is bad input.
  static Bundle open(const std::filesystem::path& folder, EmbeddedFiles sources);

  /// Keeps what the folder holds, so that one bundle can serve several models and profiles.
  static Bundle create(const std::filesystem::path& folder, EmbeddedFiles sources);

  [[nodiscard]] std::optional<Binary> find(int generation, const KernelSpec& kernel) const;
  void add(int generation, const KernelSpec& kernel, const Binary& binary) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  Bundle(std::filesystem::path folder, EmbeddedFiles sources)
      : folder_(std::move(folder)), sources_(sources) {}
  [[nodiscard]] std::filesystem::path path_of(int generation, const KernelSpec& kernel) const;

  std::filesystem::path folder_;
  EmbeddedFiles sources_;
};

}  // namespace deltatune
