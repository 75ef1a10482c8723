#pragma once

#include <filesystem>
#include <optional>

#include "runtime/device/kernel_spec.hpp"
#include "runtime/jit/binary.hpp"
#include "runtime/jit/program.hpp"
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

  /// From Hopper on, a program's code runs on one SM alone.
  [[nodiscard]] std::optional<Binary> find(int sm, const Program& program) const;
  void add(int sm, const Program& program, const Binary& binary) const;

  /// Where a bundle keeps the profile of the users' kernels that it holds.
  static std::filesystem::path profile_in(const std::filesystem::path& folder) {
    return folder / "kernels.json";
  }

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  Bundle(std::filesystem::path folder, EmbeddedFiles sources)
      : folder_(std::move(folder)), sources_(sources) {}
  [[nodiscard]] std::filesystem::path path_of(int generation, const KernelSpec& kernel) const;
  [[nodiscard]] std::filesystem::path path_of(int sm, const Program& program) const;

  std::filesystem::path folder_;
  EmbeddedFiles sources_;
};

}  // namespace deltatune
