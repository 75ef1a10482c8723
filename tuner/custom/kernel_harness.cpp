#include "tuner/custom/kernel_harness.hpp"

#include <map>

#include "runtime/cuda/card.hpp"
#include "runtime/cuda/monitor.hpp"
#include "runtime/support/hash.hpp"
#include "tuner/custom/agreement.hpp"
#include "tuner/custom/compile_helpers.hpp"
#include "tuner/custom/guarded_operands.hpp"

namespace deltatune::custom {
namespace {

std::string name_of_operand(std::size_t index) { return fmt::format("argument {}", index); }

/// What each array must hold, where that is known.
struct Answers {
  std::map<std::size_t, std::string> outputs;  ///< Of the kernel that set them, if one did.
  std::map<std::size_t, Expectation> expected;
};

class KernelExperiment : public Experiment {
 public:
  KernelExperiment(Gpu& gpu, const KernelJob& job, const Answers& answers)
      : gpu_(gpu), job_(job), answers_(answers), operands_on_card_(gpu, job) {}

  Outcome check(const TrialConfig& trial_config) override try {
    std::string hashes;
    run(*function_of(trial_config),
        [&](std::size_t, std::string_view result) { hashes += blockwise_hash_of(result); });
    return {.digest = std::hash<std::string>()(hashes)};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input) throw;
    throw Rejected(Fault::refused, std::string(bad_workload) + error.what());
  }

  Stopwatch stopwatch(const TrialConfig& trial_config, int samples_in_a_row) override {
    if (trial_config != latest_config_)
      operands_on_card_.run(*function_of(trial_config));  // To see which arrays it changes.
    return operands_on_card_.stopwatch(function_of(trial_config), samples_in_a_row);
  }

  /// Runs the kernel, and passes each output array to `take` once it has passed its check.
  void run(const Function& function, const std::function<void(std::size_t, std::string_view)>& take) {
    operands_on_card_.run(function);
    for (std::size_t i = 0; i < job_.operands.size(); ++i) {
      const KernelJob::Operand& operand = job_.operands[i];
      const auto expected = answers_.expected.find(i);
      const bool is_output =
          job_.has_answer() ? operand.data.empty() : !function.signature().points_to_const(i);
      if (operand.compared && job_.hands_back) {
        hand_back(operand, operands_on_card_.result(i));
        take(i, operands_on_card_.result(i));
        continue;
      }
      if (!operand.compared || (expected == answers_.expected.end() && !is_output)) continue;
      const std::string_view result = operands_on_card_.result(i);
      if (expected == answers_.expected.end()) {
        refuse_new_nan(operand.element, result, operand.data, name_of_operand(i));
      } else {
        expected->second.enforce(result, name_of_operand(i));
      }
      take(i, result);
    }
  }

 private:
  /// Caches the latest function, as a check is followed by a timing or more checks of the same config.
  std::shared_ptr<const Function> function_of(const TrialConfig& trial_config) {
    if (trial_config != latest_config_) {
      latest_ =
          std::make_shared<Function>(gpu_, job_.code.source, Json::parse(trial_config), job_.code.constants);
      latest_config_ = trial_config;
    }
    return latest_;
  }

  Gpu& gpu_;
  const KernelJob& job_;
  const Answers& answers_;
  GuardedOperands operands_on_card_;
  TrialConfig latest_config_;
  std::shared_ptr<const Function> latest_;
};

class KernelHarness : public Harness {
 public:
  KernelHarness(const KernelJob& job, const Warn& warn)
      : job_(job),
        helpers_(job.code.source),
        gpu_(job.device, warn),
        sensors_(cuda::open_sensors(cuda::bus_of(gpu_.context->driver(), gpu_.context->card()))) {}

  [[nodiscard]] DeviceInfo info() const override { return gpu_.info; }
  [[nodiscard]] const Sensors& sensors() override { return *sensors_; }

  bool is_usable() override {
    const cuda::Context::Scope scope(*gpu_.context);
    return gpu_.context->driver().cuStreamSynchronize(nullptr) == CUDA_SUCCESS;
  }

  std::vector<Compilation> compilations(const Subject& /*subject*/,
                                        const TrialConfig& trial_config) override {
    const Instance instance = Json::parse(trial_config);
    return {{hash_of(dump({instance.preamble, instance.headers})),
             [this, trial_config] { compile(trial_config); }}};
  }

  Description answer(const Description& question) override {
    const Json json = Json::parse(question);
    if (json.contains("toolchain_of"))
      return dump(gpu_.compiler.toolchain_of(program_of(job_.code.source, json["toolchain_of"])));
    try {
      KernelExperiment(gpu_, job_, {})
          .run(Function(gpu_, job_.code.source, json.at("run"), job_.code.constants), [](auto, auto) {});
    } catch (const Rejected& rejected) {
      throw bad_input("kernel {} is at fault: {}", job_.code.source.kernel, rejected.what());
    }
    return "null";
  }

  // The expected outputs outlive the experiment, which is destroyed after each wrong candidate.
  std::unique_ptr<Experiment> set_up(const Subject& subject) override {
    const auto [known, is_new] = answers_.try_emplace(subject.description);
    auto experiment = std::make_unique<KernelExperiment>(gpu_, job_, known->second);
    if (is_new) work_out(known->second, *experiment, Json::parse(subject.description));
    return experiment;
  }

 private:
  void compile(const TrialConfig& trial_config) {
    helpers_.fill_cache(trial_config, gpu_.info.sm, gpu_.context->driver().major_version());
    gpu_.compiler.binary_of(program_of(job_.code.source, Json::parse(trial_config)));
  }

  void work_out(Answers& answers, KernelExperiment& experiment, const Json& model) {
    if (job_.reference || !model.is_null()) {
      const KernelJob::Reference reference =
          job_.reference ? *job_.reference : KernelJob::Reference{job_.code, model};
      try {
        experiment.run(Function(gpu_, reference.code.source, reference.instance, reference.code.constants),
                       [&](std::size_t index, std::string_view result) { answers.outputs[index] = result; });
      } catch (const std::runtime_error& error) {
        throw bad_input("the reference {} gives no answer: {}", reference.code.source.kernel, error.what());
      }
    }
    for (std::size_t i = 0; i < job_.operands.size(); ++i) {
      const KernelJob::Operand& operand = job_.operands[i];
      const std::string_view values = answers.outputs.contains(i) ? answers.outputs[i] : operand.answer;
      if (!values.empty()) answers.expected.try_emplace(i, operand.element, values, job_.tolerance);
    }
  }

  const KernelJob& job_;
  CompileHelpers helpers_;
  Gpu gpu_;
  std::unique_ptr<Sensors> sensors_;
  std::map<Description, Answers> answers_;
};

}  // namespace

std::unique_ptr<Harness> open_kernel_harness(const KernelJob& job, const Warn& warn) {
  return std::make_unique<KernelHarness>(job, warn);
}

}  // namespace deltatune::custom
