#include "tuner/model/device_harness.hpp"

#include "runtime/ops/catalog.hpp"
#include "tuner/model/layer_graph.hpp"
#include "tuner/model/rounds.hpp"
#include "tuner/model/whole_model.hpp"
#include "tuner/workloads/decode_batch.hpp"
#include "tuner/workloads/workload.hpp"

namespace deltatune {
namespace {

class OneOperation : public ModelExperiment {
 public:
  OneOperation(std::unique_ptr<Workload> workload, Key key) : workload_(std::move(workload)), key_(key) {}

  Outcome check_choices(const TunedChoices& trial_config) override {
    return workload_->check(trial_config.at(key_));
  }
  Stopwatch time_choices(const TunedChoices& trial_config) override {
    return workload_->stopwatch(trial_config.at(key_));
  }

  /// The in-layer benchmark makes the final choice, so the fewest rounds will do.
  [[nodiscard]] RaceLimits race_limits() const override { return {.time = std::chrono::milliseconds(20)}; }

 private:
  std::unique_ptr<Workload> workload_;
  Key key_;
};

}  // namespace

DeviceHarness::DeviceHarness(std::unique_ptr<Device> device, std::string model,
                             const std::vector<std::string>& settings)
    : device_(std::move(device)),
      model_(std::move(model)),
      defaults_(read_shape(model_), device_->info().target, {}, settings) {}

bool DeviceHarness::is_usable() {
  try {
    device_->synchronize();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<Candidate> DeviceHarness::candidates(const Key& key) {
  const Problem problem = problem_of(key);
  std::vector<Candidate> all;
  for (const Choice& choice : deltatune::candidates(problem, device_.get())) {
    all.push_back({choice, source_hash(problem, choice)});
  }
  return all;
}

std::vector<KernelSpec> DeviceHarness::kernels(const ModelSubject& subject,
                                               const TunedChoices& trial_config) const {
  if (subject.whole_model) return kernels_needed(defaults_.with(trial_config));
  if (subject.in_layer) return kernels_of_layer_graph(defaults_.with(trial_config), subject.key);
  return kernels_of(problem_of(subject.key), trial_config.at(subject.key));
}

std::unique_ptr<ModelExperiment> DeviceHarness::prepare(const ModelSubject& subject) {
  if (!subject.whole_model && !subject.in_layer) {
    return std::make_unique<OneOperation>(make_workload(*device_, problem_of(subject.key)), subject.key);
  }
  load_weights();
  if (subject.in_layer) return set_up_layer_graph(*device_, *weights_, defaults_, subject.key);
  return set_up_whole_model(*device_, *weights_, defaults_, subject);
}

std::unique_ptr<Experiment> DeviceHarness::prepare_rounds(const ModelSubject& subject) {
  load_weights();
  return set_up_rounds(*device_, weights_, defaults_.with(subject.baseline).with_mtp(block_),
                       subject.key.sequences);
}

void DeviceHarness::load_weights() {
  if (weights_) return;
  require_room(*device_, defaults_);  // Before making random weights, which can take long.
  const Checkpoint checkpoint = open_for_timing(*device_, defaults_, model_);
  weights_ = upload_weights(*device_, checkpoint);
  block_ = checkpoint.shape.mtp;
}

}  // namespace deltatune
