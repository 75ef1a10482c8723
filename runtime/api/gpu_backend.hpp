#pragma once

#include <functional>
#include <memory>

#include "deltatune/model.hpp"
#include "runtime/backend/backend.hpp"
#include "runtime/device/device.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/serve/draft_policy.hpp"

namespace deltatune {

struct GpuBackend {
  std::unique_ptr<Backend> backend;
  ProfileInfo profile;
  DraftPolicy drafts;
};

/// Finds the profile, plans, uploads the weights and loads the kernels. `token_count` is asked for as late
/// as can be, so that the tokenizer loads meanwhile.
GpuBackend make_gpu_backend(Device& device, const Checkpoint& checkpoint, const LoadOptions& options,
                            const std::function<int()>& token_count);

}  // namespace deltatune
