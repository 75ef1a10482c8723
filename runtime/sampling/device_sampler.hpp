#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/sampling/sampler.hpp"

namespace deltatune {

struct SampleRequest {
  const float* logits;  ///< On the device: a whole row, finite, and aligned to 256 bytes.
  const Sampler* sampler;
  int position;
  std::span<const Token> drafts;  ///< On the device. The draw is as if the sampler had generated them.
};

namespace device_sampler {

std::vector<KernelSpec> kernels_needed(int vocabulary);

/// The same for any number of draws: those that do not fit go in further launches.
std::size_t scratch_bytes(int vocabulary);

/// What each `Sampler::draw` gives, but for the rounding of weights. `scratch` may hold anything.
std::vector<SampledToken> draw(Device& device, std::byte* scratch, int vocabulary,
                               std::span<const SampleRequest> draws);

}  // namespace device_sampler
}  // namespace deltatune
