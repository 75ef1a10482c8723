#pragma once

#include <string>

#include "runtime/model/checkpoint.hpp"

namespace deltatune {

/// Tells models apart by their shape and the values of every tensor, large ones through an even sample.
/// Names, shards and storage types do not count. Saved states hold it, so it must never change.
std::string fingerprint_of(const Checkpoint& checkpoint);

}  // namespace deltatune
