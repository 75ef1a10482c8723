#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/jit/bundle.hpp"
#include "runtime/jit/cache.hpp"
#include "runtime/jit/nvrtc.hpp"
#include "runtime/jit/sources.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"

namespace deltatune {

struct CompilerOptions {
  Architecture architecture;
  std::filesystem::path cache = cache_folder();  ///< Empty: none.
  std::filesystem::path bundle;                  ///< Empty: none.
  Warn warn;
  EmbeddedFiles sources = kernel_files();
  int newest_cuda_major = any_cuda_major;  ///< The driver's, where the code is to run here.
  std::uintmax_t cache_limit = kernel_cache_limit();
};

/// Gets a kernel's code from the bundle, or else from the disk cache, or else from NVRTC. Any number of
/// threads may use one compiler, and any number of processes one cache.
class Compiler {
 public:
  /// Only with a bundle may NVRTC be missing.
  explicit Compiler(CompilerOptions options);

  Binary binary(const KernelSpec& kernel);
  Binary binary_of(const Program& program);

  /// Changes with anything outside the program that can change its code. It needs NVRTC.
  std::string toolchain_of(const Program& program);

  /// How often NVRTC had to run.
  [[nodiscard]] int compiled() const { return compiled_; }

  /// NVRTC's, or empty.
  [[nodiscard]] std::string version() const { return nvrtc_ ? nvrtc_->version() : ""; }

 private:
  /// Reports a kernel that the bundle lacks: a warning, or without NVRTC an error.
  void note_gap(const std::string& kernel, int sm, const char* build_options);
  Binary cached_or_compiled(const std::string& name, const std::string& input,
                            const std::function<Binary()>& compile);
  void warn_once(bool& warned, const std::string& message);

  CompilerOptions options_;
  KernelCache cache_;
  std::optional<Bundle> bundle_;
  std::optional<Nvrtc> nvrtc_;
  std::atomic<int> compiled_ = 0;
  std::once_flag stamping_;
  std::string headers_identity_;
  std::mutex warning_;
  bool warned_of_bundle_ = false;
  bool warned_of_cache_ = false;
};

}  // namespace deltatune
