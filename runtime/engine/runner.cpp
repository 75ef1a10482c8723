#include "runtime/engine/runner.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/engine/room.hpp"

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
      may_shorten_slices_(options.may_shorten_slices),
      slice_tokens_(plan_.slice_tokens()) {
  const PassSurvey survey = survey_passes(plan_);
  scratch_by_slice_ = survey.scratch_by_slice;
  device.load(survey.kernel_list());
  make_room(1);
  reserve_scratch();
}

void Runner::make_room(int capacity) {
  const int shortest = may_shorten_slices_ ? shortest_slice : slice_tokens_;
  MemoryNeeds least = memory();
  least.scratch = scratch_bytes(shortest);
  const std::size_t held = weights_->bytes + (scratch_ ? scratch_bytes(slice_tokens_) : 0);
  const std::size_t room = room_for_scratch(device_, {least, capacity, held});
  while (scratch_bytes(slice_tokens_) > room) {
    graphs_.clear();
    scratch_.reset();
    slice_tokens_ /= 2;
  }
}

std::size_t Runner::scratch_bytes(int slice) const {
  std::size_t bytes = 0;
  static_cast<void>(place_resources(slice, Scratch::unbacked(bytes)));
  return bytes + scratch_by_slice_.at(slice);
}

PassResources Runner::place_resources(int slice, Scratch space) const {
  auto* header = space.take<PassHeader>(1, sizeof(PassHeader) + (slice + 1) * sizeof(std::int32_t));
  auto* scores = space.take<float>(slice);
  return {plan_, weights_->weights, token_count_, header, scores, space};
}

void Runner::reserve_scratch() {
  if (scratch_) return;
  scratch_ = device_.allocate(scratch_bytes(slice_tokens_));
  resources_.emplace(place_resources(slice_tokens_, {scratch_.get(), scratch_used_}));
}

MemoryNeeds Runner::memory() const {
  const StateSizes sizes(shape());
  return {weights_->bytes, scratch_bytes(slice_tokens_), sizes.fixed_bytes(), sizes.bytes_per_token()};
}

std::optional<std::int32_t> Runner::run(const StateMemory& state, int position,
                                        std::span<const std::int32_t> ids, std::vector<float>* scores) {
  using Ending = PassForm::Ending;
  reserve_scratch();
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

}  // namespace deltatune
