#include "runtime/engine/engine.hpp"

#include <utility>

#include "runtime/engine/device_sequence.hpp"
#include "runtime/engine/room.hpp"
#include "runtime/sampling/card_sampler.hpp"

namespace deltatune {
namespace {

const DeviceSequence& on_device(const SequenceState& sequence) {
  return static_cast<const DeviceSequence&>(sequence);
}

class Engine final : public Backend {
 public:
  Engine(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
         const EngineOptions& options)
      : runner_(device, std::move(weights), std::move(plan), options) {}

  std::unique_ptr<SequenceState> start(int capacity, void* stream) override {
    return DeviceSequence::start(runner_, capacity, stream);
  }

  [[nodiscard]] MemoryNeeds memory() const override {
    const Turns::Turn device = runner_.turns().take(nullptr);
    return runner_.workspace().needs();
  }

  std::vector<std::exception_ptr> append(std::span<const Addition> additions) override {
    return DeviceSequence::append_all(additions);
  }

  std::vector<std::vector<float>> read(const SequenceState& prefix, std::span<const Ids> continuations,
                                       Reading reading) override {
    return on_device(prefix).read(continuations, reading);
  }

  std::vector<Drawn> draw(std::span<const Draw> draws) override {
    std::vector<CardDraw> rows;
    for (const auto& [sequence, sampler] : draws)
      rows.push_back({on_device(*sequence).logits_on_device(), sampler, sequence->length()});
    const Turns::Turn device = on_device(*draws.front().sequence).turn();
    Scratch scratch = runner_.layout().scratch;
    return card_sampler::draw(runner_.device(), scratch.take<std::byte>(0), runner_.shape().vocabulary, rows);
  }

 private:
  mutable Runner runner_;
};

}  // namespace

void require_room(const Device& device, const Plan& plan) {
  const std::size_t scratch = survey_passes(plan, shortest_slice).scratch_bytes;
  room_for_scratch(
      device, {Workspace::needs(plan.shape(), stand_in_weights(plan.shape()).bytes, shortest_slice, scratch),
               shortest_slice});
}

std::unique_ptr<Backend> make_engine(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
                                     const EngineOptions& options) {
  return std::make_unique<Engine>(device, std::move(weights), std::move(plan), options);
}

std::vector<KernelSpec> kernels_needed(const Plan& plan) {
  Survey survey = survey_passes(plan);
  for (const KernelSpec& kernel : kernels_of_upload(plan.shape())) survey.kernels.insert(kernel);
  return survey.kernel_list();
}

}  // namespace deltatune
