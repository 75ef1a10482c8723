#include "runtime/device/target.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <string>

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr int kib = 1024;

constexpr std::array<Target, known_generations.size()> typical_cards{{
    {60, 48 * kib, 56},     // P100
    {61, 48 * kib, 30},     // P40
    {70, 96 * kib, 80},     // V100
    {75, 64 * kib, 68},     // RTX 2080 Ti
    {80, 163 * kib, 108},   // A100
    {86, 99 * kib, 82},     // RTX 3090
    {89, 99 * kib, 128},    // RTX 4090
    {90, 227 * kib, 132},   // H100
    {100, 227 * kib, 148},  // B200
    {120, 99 * kib, 170},   // RTX 5090
}};

Error unknown_generation(std::string_view text) {
  return bad_input("{} is not a GPU generation that deltatune has kernels for; choose from sm_{}",
                   excerpt(text), fmt::join(known_generations, ", sm_"));
}

}  // namespace

Target target_for(int sm) {
  for (const Target& target : typical_cards) {
    if (target.sm == sm) return target;
  }
  throw unknown_generation(fmt::format("sm_{}", sm));
}

bool has_tensor_cores(std::string_view card_name, int sm) {
  constexpr std::array without{"GTX 16", "MX450",  "MX550",  " T400",  " T500",   " T550",
                               " T600",  " T1000", " T1200", " T2000", "CMP 30HX"};
  const auto is_named = [&](std::string_view part) { return card_name.find(part) != std::string_view::npos; };
  return sm >= 70 && !(sm == 75 && std::ranges::any_of(without, is_named));
}

int parse_generation(std::string_view text) {
  std::string name;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) name += static_cast<char>(std::tolower(letter));
  }
  for (const std::string_view prefix : {"sm_", "sm", "compute_"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  if (name == "90a" || name == "9.0a") return 90;
  for (const int sm : known_generations) {
    if (name == std::to_string(sm) || name == fmt::format("{}.{}", sm / 10, sm % 10)) return sm;
  }
  throw unknown_generation(text);
}

}  // namespace deltatune
