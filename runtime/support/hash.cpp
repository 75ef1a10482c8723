#include "runtime/support/hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>

namespace deltatune {

std::string hash_of(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

}  // namespace deltatune
