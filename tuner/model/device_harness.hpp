#pragma once

#include <memory>
#include <string>

#include "runtime/engine/engine.hpp"
#include "tuner/model/model_harness.hpp"

namespace deltatune {

/// The harness that measures the catalog's candidates on a device.
class DeviceHarness : public ModelHarness {
 public:
  /// `model` is as open_checkpoint takes it. Its weights are read only for layers and passes.
  DeviceHarness(std::unique_ptr<Device> device, std::string model,
                const std::vector<std::string>& settings = {});

  [[nodiscard]] DeviceInfo info() const override { return device_->info(); }
  [[nodiscard]] const Sensors& sensors() override { return device_->sensors(); }
  [[nodiscard]] bool is_usable() override;
  [[nodiscard]] std::vector<Candidate> candidates(const Key& key) override;
  [[nodiscard]] std::vector<KernelSpec> kernels(const ModelSubject& subject,
                                                const TunedChoices& trial_config) const override;
  void compile(const KernelSpec& kernel) override { device_->compile(kernel); }
  [[nodiscard]] std::unique_ptr<ModelExperiment> prepare(const ModelSubject& subject) override;
  [[nodiscard]] std::unique_ptr<Experiment> prepare_rounds(const ModelSubject& subject) override;

 private:
  void load_weights();
  [[nodiscard]] Problem problem_of(const Key& key) const {
    return {defaults_.shape(), defaults_.target(), key};
  }

  std::unique_ptr<Device> device_;
  std::string model_;
  Plan defaults_;
  std::shared_ptr<const DeviceWeights> weights_;
  std::optional<MtpTypes> block_;  ///< Among the weights.
};

}  // namespace deltatune
