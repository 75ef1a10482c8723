#include "tuner/measure/device_lab.hpp"

#include "runtime/ops/catalog.hpp"
#include "tuner/measure/whole_model.hpp"

namespace deltatune {
namespace {

class OneOperation : public Experiment {
 public:
  OneOperation(std::unique_ptr<Workload> workload, Key key) : workload_(std::move(workload)), key_(key) {}

  Outcome check(const TunedChoices& entrant) override { return workload_->check(entrant.at(key_)); }
  Stopwatch stopwatch(const TunedChoices& entrant) override { return workload_->stopwatch(entrant.at(key_)); }

 private:
  std::unique_ptr<Workload> workload_;
  Key key_;
};

/// Making random weights for a large model takes long, so first see whether its MLPs alone would fit.
void require_room_for_weights(const Device& device, const ModelShape& shape) {
  const std::size_t bytes =
      size_of(device.info().target.half_type()) * 3 * shape.layers.size() * shape.hidden * shape.mlp;
  if (const std::size_t free = device.free_memory(); bytes > free) {
    throw unavailable("its weights need over {} bytes, and the card has {} free", bytes, free);
  }
}

}  // namespace

DeviceLab::DeviceLab(std::unique_ptr<Device> device, std::string model)
    : device_(std::move(device)),
      model_(std::move(model)),
      shape_(Plan(read_shape(model_), device_->info().target).shape()) {}  // Plan refuses what cannot run.

bool DeviceLab::is_usable() {
  try {
    device_->synchronize();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<Candidate> DeviceLab::candidates(const Key& key) {
  const Problem problem = problem_of(key);
  std::vector<Candidate> all;
  for (const Choice& choice : deltatune::candidates(problem, device_.get())) {
    all.push_back({choice, source_hash(problem, choice)});
  }
  return all;
}

std::vector<KernelSpec> DeviceLab::kernels(const Subject& subject, const TunedChoices& entrant) const {
  if (subject.whole_model) return kernels_needed(Plan(shape_, device_->info().target, entrant));
  return kernels_of(problem_of(subject.key), entrant.at(subject.key));
}

std::unique_ptr<Experiment> DeviceLab::set_up(const Subject& subject) {
  if (!subject.whole_model) {
    return std::make_unique<OneOperation>(make_workload(*device_, problem_of(subject.key)), subject.key);
  }
  if (!weights_) {
    require_room_for_weights(*device_, shape_);
    weights_ = upload_weights(*device_, open_checkpoint(model_));
  }
  return set_up_whole_model(*device_, weights_, problem_of(subject.key));
}

}  // namespace deltatune
