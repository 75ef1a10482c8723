#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace deltatune::cuda {

/// A cublasLtMatmulAlgo_t. Its public attributes do not describe all of it, so it is stored whole.
using AlgorithmBits = std::array<std::uint32_t, 16>;

/// The words in hex, and a checksum over them and the version of cuBLASLt that they have a meaning in.
std::string print_algorithm(const AlgorithmBits& bits, std::size_t library_version);

/// Empty for any text that print_algorithm did not make for this version.
std::optional<AlgorithmBits> parse_algorithm(std::string_view text, std::size_t library_version);

}  // namespace deltatune::cuda
