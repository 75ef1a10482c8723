#pragma once

#include <array>
#include <string_view>

#include "runtime/support/data_type.hpp"

namespace deltatune {

constexpr std::array<int, 10> known_generations{60, 61, 70, 75, 80, 86, 89, 90, 100, 120};

/// The generation whose instructions and limits the kernels keep to.
struct Target {
  int sm = 0;            ///< One of `known_generations`.
  int shared_bytes = 0;  ///< The most shared memory that a block may have.
  int multiprocessors = 0;

  /// Some sm_75 cards have the MMA instructions but no tensor cores, and run them slowly.
  bool has_tensor_cores = sm >= 70;

  [[nodiscard]] DataType half_type() const { return sm >= 80 ? DataType::bf16 : DataType::f16; }
  [[nodiscard]] bool has_dp4a() const { return sm >= 61; }
  [[nodiscard]] bool has_wmma() const { return sm >= 70; }
  [[nodiscard]] bool has_mma() const { return sm >= 75; }
  [[nodiscard]] bool prefers_mma() const { return has_mma() && has_tensor_cores; }
  [[nodiscard]] bool has_async_copy() const { return sm >= 80; }
  [[nodiscard]] bool has_fp8() const { return sm >= 89; }
  [[nodiscard]] bool has_dependent_launch() const { return sm >= 90; }
  [[nodiscard]] bool has_tma() const { return sm >= 90; }
  [[nodiscard]] bool has_wgmma() const { return sm == 90; }
};

/// A known generation, with the SM count of a typical card.
Target target_for(int sm);

/// False for the sm_75 chips that lack tensor cores: GTX 16xx, their Quadros and laptop parts, and one card
/// for mining. The driver has no attribute for it.
bool has_tensor_cores(std::string_view card_name, int sm);

/// Reads sm_86, SM_86, 86, 8.6 or sm_90a. Anything but a known generation is bad input.
int parse_generation(std::string_view text);

}  // namespace deltatune
