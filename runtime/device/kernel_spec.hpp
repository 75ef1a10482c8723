#pragma once

#include <fmt/core.h>

#include <array>
#include <bit>
#include <compare>
#include <string>
#include <vector>

namespace deltatune {

/// One kernel with all its compile-time constants.
struct KernelSpec {
  std::string source;  ///< Such as "kernels/deltanet/scan.cuh".
  std::string name;    ///< The name of the struct that holds the constants, and of the compiled entry point.
  std::vector<int> constants;
  int threads = 0;
  int shared_bytes = 0;  ///< All of it is dynamic.
  int params_bytes = 0;
  bool cooperative = false;  ///< Its blocks wait for each other, so all must be resident at once.
  int cluster_blocks = 1;    ///< Along the grid's y.

  /// Such as "Scan<16,16,64>".
  [[nodiscard]] std::string label() const { return fmt::format("{}<{}>", name, constant_list()); }

  /// What the compiler is given, with DT_SM defined as the target's generation.
  [[nodiscard]] std::string translation_unit() const {
    return fmt::format("#include \"{}\"\nDT_ENTRY({}, {})\n", source, name, constant_list());
  }

  auto operator<=>(const KernelSpec&) const = default;

 private:
  [[nodiscard]] std::string constant_list() const {
    std::string list;
    for (const int value : constants) list += fmt::format("{}{}", list.empty() ? "" : ",", value);
    return list;
  }
};

/// `Config` is one of the structs of ints in kernels/*/launch.hpp, which the kernel is a template over.
template <class Config>
KernelSpec spec_of(const Config& config) {
  const auto constants = std::bit_cast<std::array<int, sizeof(Config) / sizeof(int)>>(config);
  KernelSpec spec{Config::source,   Config::name,          {constants.begin(), constants.end()},
                  config.threads(), config.shared_bytes(), sizeof(typename Config::Params)};
  if constexpr (requires { Config::cooperative; }) spec.cooperative = Config::cooperative;
  if constexpr (requires { config.cluster_blocks(); }) spec.cluster_blocks = config.cluster_blocks();
  return spec;
}

}  // namespace deltatune
