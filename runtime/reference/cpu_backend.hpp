#pragma once

#include <memory>

#include "runtime/backend/backend.hpp"
#include "runtime/device/host_memory.hpp"
#include "runtime/model/checkpoint.hpp"

namespace deltatune {

/// The reference: plain f32 arithmetic that shares no code with the kernels, for any shape.
/// Logits from `token_count` on are padding; 0 means that none are. The weights and sequences together take
/// no more than `memory_limit` bytes. The KV cache is f32 too, unless `kv_bits` is 8.
std::unique_ptr<Backend> make_cpu_backend(Checkpoint checkpoint, int token_count = 0,
                                          std::size_t memory_limit = HostMemory::unlimited, int kv_bits = 16);

}  // namespace deltatune
