#pragma once

#include <string>
#include <string_view>

namespace deltatune {

/// XXH3-64 as sixteen hex digits. Stored files hold these, so the function must never change.
std::string hash_of(std::string_view bytes);

/// The hash of the hashes of blocks of 4 MiB, which all cores share out. It must never change either.
std::string blockwise_hash_of(std::string_view bytes);

}  // namespace deltatune
