#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/device/kernel_spec.hpp"
#include "runtime/jit/architecture.hpp"
#include "runtime/jit/binary.hpp"
#include "runtime/jit/program.hpp"
#include "runtime/support/embedded.hpp"

namespace deltatune {

constexpr int any_cuda_major = 99;

/// An NVRTC library, set up for one architecture. Any number of threads may compile at once.
class Nvrtc {
 public:
  /// The one that DELTATUNE_NVRTC names, or else the first installed one from 12.9 on that covers the
  /// architecture and is no newer than the driver. If there is none, the error says what to install.
  explicit Nvrtc(const Architecture& architecture, int newest_major = any_cuda_major);

  /// Such as "13.0".
  [[nodiscard]] std::string version() const;

  /// Such as "sm_90a", or "compute_61" for PTX.
  [[nodiscard]] const std::string& target() const { return target_; }
  [[nodiscard]] bool emits_ptx() const { return target_.starts_with("compute_"); }

  /// Changes with anything but the source that can change the code: the library and its options.
  [[nodiscard]] std::string identity() const;

  /// The same for CUDA's headers, which only a program sees. It looks at each of their files.
  [[nodiscard]] std::string headers_identity() const;

  [[nodiscard]] Binary compile(const KernelSpec& kernel, EmbeddedFiles sources) const;

  /// A program that does not compile is bad input, and the message is the compiler's first error.
  [[nodiscard]] Binary compile(const Program& program) const;

 private:
  struct Api;
  static std::shared_ptr<const Api> find(const Architecture& architecture, int newest_major);

  std::shared_ptr<const Api> api_;
  std::string target_;
  std::vector<std::string> options_;
};

}  // namespace deltatune
