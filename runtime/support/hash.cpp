#include "runtime/support/hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <vector>

#include "runtime/support/parallel.hpp"

namespace deltatune {

std::string hash_of(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

std::string blockwise_hash_of(std::string_view bytes) {
  constexpr std::size_t block_bytes = 4 << 20;
  std::vector<XXH64_hash_t> hashes((bytes.size() + block_bytes - 1) / block_bytes);
  parallel_for(hashes.size(), [&](std::size_t index) {
    const std::string_view block = bytes.substr(index * block_bytes, block_bytes);
    hashes[index] = XXH3_64bits(block.data(), block.size());
  });
  return hash_of({reinterpret_cast<const char*>(hashes.data()), hashes.size() * sizeof(XXH64_hash_t)});
}

}  // namespace deltatune
