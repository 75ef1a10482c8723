#include "runtime/engine/engine.hpp"

#include <utility>

#include "runtime/engine/device_sequence.hpp"
#include "runtime/engine/room.hpp"

namespace deltatune {
namespace {

class Engine final : public Backend {
 public:
  Engine(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
         const EngineOptions& options)
      : runner_(device, std::move(weights), std::move(plan), options) {}

  std::unique_ptr<SequenceState> start(int capacity, void* stream) override {
    return start_sequence(runner_, capacity, stream);
  }
  [[nodiscard]] MemoryNeeds memory() const override { return runner_.memory(); }

 private:
  Runner runner_;
};

}  // namespace

void require_room(const Device& device, const Plan& plan) {
  const StateSizes sizes(plan.shape());
  const MemoryNeeds least{stand_in_weights(plan.shape()).bytes,
                          survey_passes(plan, shortest_slice).scratch_bytes, sizes.fixed_bytes(),
                          sizes.bytes_per_token()};
  room_for_scratch(device, {least, shortest_slice});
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
