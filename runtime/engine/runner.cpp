#include "runtime/engine/runner.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/engine/device_sequence.hpp"

namespace deltatune {

Runner::Turn::~Turn() {
  // The caller's stream may be gone by the next turn.
  device_.use_stream(nullptr);
}

Runner::Runner(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
               const EngineOptions& options)
    : device_(device),
      weights_(std::move(weights)),
      plan_(std::move(plan)),
      token_count_(options.token_count > 0 ? std::min(options.token_count, shape().vocabulary)
                                           : shape().vocabulary),
      use_graphs_(options.graphs),
      slice_tokens_(plan_.slice_tokens()) {
  const Survey survey = survey_passes(plan_);
  const auto place = [&](Scratch space) {
    auto* header = space.take<PassHeader>(1, sizeof(PassHeader) + (slice_tokens_ + 1) * sizeof(std::int32_t));
    auto* scores = space.take<float>(slice_tokens_);
    resources_.emplace(PassResources{plan_, weights_->weights, token_count_, header, scores, space});
    space.take<std::byte>(survey.scratch_bytes);
  };
  place(Scratch::unbacked(scratch_bytes_));
  scratch_ = device.allocate(scratch_bytes_);
  place({scratch_.get(), scratch_bytes_});
  device.load(survey.kernel_list());
}

std::unique_ptr<SequenceState> Runner::start(int capacity, void* stream) {
  return start_sequence(*this, capacity, stream);
}

MemoryNeeds Runner::memory() const {
  const StateSizes sizes(shape());
  return {weights_->bytes, scratch_bytes_, sizes.fixed_bytes(), sizes.bytes_per_token()};
}

std::optional<std::int32_t> Runner::run(const StateMemory& state, int position,
                                        std::span<const std::int32_t> ids, std::vector<float>* scores) {
  using Ending = PassForm::Ending;
  std::vector<std::byte> message;
  while (!ids.empty()) {
    const int tokens = static_cast<int>(std::min<std::size_t>(ids.size(), slice_tokens_));
    const auto with_next = ids.first(std::min<std::size_t>(ids.size(), tokens + 1));
    const PassHeader header{state.step(tokens, position), state.step(1, position + tokens - 1)};
    message.assign(sizeof header + (tokens + 1) * sizeof(std::int32_t), {});
    std::memcpy(message.data(), &header, sizeof header);
    std::memcpy(&message[sizeof header], with_next.data(), with_next.size_bytes());
    device_.upload(resources_->header, message.data(), message.size());

    ids = ids.subspan(tokens);
    enqueue(PassForm::of(tokens, position,
                         scores != nullptr ? Ending::scores
                         : ids.empty()     ? Ending::logits
                                           : Ending::state),
            header);
    position += tokens;
    if (const std::size_t count = with_next.size() - 1; scores != nullptr && count > 0) {
      scores->resize(scores->size() + count);
      device_.download(&(*scores)[scores->size() - count], resources_->scores, count * sizeof(float));
    }
  }
  kernels::Verdict verdict{};
  device_.download(&verdict, &resources_->header->verdict, sizeof verdict);
  return verdict.bits == kernels::Verdict::not_finite ? std::nullopt : std::optional(verdict.token());
}

void Runner::enqueue(const PassForm& form, const PassHeader& header) {
  const auto launches = [&] { enqueue_pass(device_, *resources_, form, header); };
  auto graph = graphs_.find(form);
  if (graph == graphs_.end()) {
    graph =
        graphs_.emplace(form, use_graphs_ && is_capturable(plan_, form) ? device_.record(launches) : Replay{})
            .first;
  }
  graph->second ? graph->second() : launches();
}

std::unique_ptr<Backend> make_engine(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
                                     const EngineOptions& options) {
  return std::make_unique<Runner>(device, std::move(weights), std::move(plan), options);
}

std::vector<KernelSpec> kernels_needed(const Plan& plan) { return survey_passes(plan).kernel_list(); }

}  // namespace deltatune
