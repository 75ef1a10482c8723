#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "runtime/support/errors.hpp"

namespace deltatune {

struct BuildRequest {
  std::string architectures;  ///< A list of generations, or "all".
  std::string out;
  std::string model = "0.8B";
  std::string profile;                ///< A file, "none", or empty for all that lookup can find.
  std::vector<std::string> settings;  ///< Only activation_bits.
  bool json = false;
};

/// Compiles a bundle, and prints what each of its kernels uses to `out`.
void build_bundle(const BuildRequest& request, std::ostream& out, std::ostream& progress, const Warn& warn);

}  // namespace deltatune
