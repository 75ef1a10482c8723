#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "runtime/support/errors.hpp"

namespace deltatune {

struct BuildRequest {
  std::string architectures;  ///< A list of generations, or "all".
  std::string out;
  std::string model = "0.8B";
  std::string draft_model;
  std::string profile;                ///< A file, "none", or empty for all that lookup can find.
  std::vector<std::string> settings;  ///< Only those of the Precision.
  bool json = false;
  std::string kernel;  ///< A user's, from their profile for it. `profile` may name such a file too.
};

struct BuiltKernel {
  int sm = 0;
  std::string label;
  int registers = 0;
  std::int64_t shared_bytes = 0;
  int spill_bytes = 0;
};

/// Compiles a bundle, and prints what each of its kernels uses to `out`.
void build_bundle(const BuildRequest& request, std::ostream& out, std::ostream& progress, const Warn& warn);

}  // namespace deltatune
