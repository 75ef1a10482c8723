#include "tests/tune/fake_harness.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <fstream>
#include <limits>
#include <random>
#include <thread>

#include "runtime/profile/profile.hpp"

namespace deltatune {
namespace {

void hang() { std::this_thread::sleep_for(std::chrono::hours(1)); }

// Sanitizers would fill the output with reports of any other signal.
void crash() { std::raise(SIGKILL); }

class FakeHarness : public ModelHarness, Sensors {
 public:
  explicit FakeHarness(const Script& script) : script_(script) {}

  [[nodiscard]] DeviceInfo info() const override { return script_.device; }
  [[nodiscard]] std::string disturbance() const override { return script_.disturbance; }
  [[nodiscard]] const Sensors& sensors() override { return *this; }
  [[nodiscard]] Load load() const override { return {1500, watts_}; }
  [[nodiscard]] bool has_energy_counter() const override { return script_.has_energy_counter; }
  [[nodiscard]] std::optional<double> meter_watts(std::chrono::milliseconds) const override {
    // The meter has its own thread, and may start before the block's first run.
    runs_.wait(runs_);
    return watts_.load();
  }
  bool is_usable() override { return !poisoned_; }

  std::vector<Candidate> candidates(const Key& key) override {
    std::vector<Candidate> all;
    for (const FakeCandidate& plant : script_.plants.at(key.operation)) {
      all.push_back({{plant.variant, plant.knobs}, plant.source_hash});
    }
    return all;
  }

  [[nodiscard]] std::vector<KernelSpec> kernels(const ModelSubject&,
                                                const TunedChoices& trial_config) const override {
    std::vector<KernelSpec> all;
    for (const auto& [key, choice] : trial_config) {
      if (!script_.plants.contains(key.operation)) continue;
      all.push_back({"", choice.variant, {static_cast<int>(plant_of(key, trial_config).vice)}});
    }
    return all;
  }

  void compile(const KernelSpec& kernel) override {
    const auto vice = static_cast<InjectedFault>(kernel.constants.at(0));
    if (vice == InjectedFault::fails_to_compile) throw unavailable("planted syntax error");
    if (vice == InjectedFault::crashes_the_compiler) crash();
    if (vice == InjectedFault::hangs_the_compiler) hang();
  }

  std::unique_ptr<ModelExperiment> prepare(const ModelSubject& subject) override {
    if (!subject.whole_model && !subject.in_layer) return std::make_unique<Alone>(*this, subject.key);
    if (!script_.model_fits) throw unavailable("planted lack of memory");
    if (subject.in_layer) return std::make_unique<InLayer>(*this, subject.key);
    return std::make_unique<InModel>(*this, subject.key);
  }

  std::unique_ptr<Experiment> prepare_rounds(const ModelSubject& subject) override {
    if (subject.key.sequences > script_.most_sequences) throw unavailable("planted lack of memory");
    return std::make_unique<Rounds>();
  }

 private:
  /// A step takes 1 ms, and each draft a tenth more.
  struct Rounds : Experiment {
    Outcome check(const TrialConfig& /*trial_config*/) override { return {}; }
    Stopwatch stopwatch(const TrialConfig& trial_config, int /*samples_in_a_row*/) override {
      return [depth = round_in(trial_config).depth] { return 1 + 0.1 * depth; };
    }
  };

  struct Alone : ModelExperiment {
    Alone(FakeHarness& owner, Key own_key) : harness(owner), key(own_key) {}

    Outcome check_choices(const TunedChoices& trial_config) override {
      const InjectedFault vice = harness.plant_of(key, trial_config).vice;
      if (key.tokens == 512 && vice == InjectedFault::not_repeatable_at_512)
        return harness.check(InjectedFault::not_repeatable);
      return harness.check(key.tokens == 512 && vice == InjectedFault::wrong_at_512 ? InjectedFault::wrong
                                                                                    : vice);
    }

    Stopwatch time_choices(const TunedChoices& trial_config) override {
      std::ofstream(harness.script_.log, std::ios::app)
          << label_of(key) + ' ' + describe(trial_config.at(key)) + '\n';
      return [this, plant = harness.plant_of(key, trial_config), samples = 0]() mutable {
        if (plant.vice == InjectedFault::crashes_when_timed_long && ++samples > 8) crash();
        return harness.run(plant.ms, plant.watts);
      };
    }

    FakeHarness& harness;
    Key key;
  };

  /// The operation, and a millisecond of others.
  struct InLayer : Alone {
    using Alone::Alone;

    Stopwatch time_choices(const TunedChoices& trial_config) override {
      return [this, plant = harness.plant_of(key, trial_config)] {
        if (plant.vice == InjectedFault::crashes_in_layer) crash();
        const double ms = plant.ms_in_layer > 0   ? plant.ms_in_layer
                          : plant.ms_in_model > 0 ? plant.ms_in_model
                                                  : plant.ms;
        const bool sags = plant.vice == InjectedFault::slow_after_a_context && key.context > 0;
        return harness.run(1 + ms * (sags ? 10 : 1), (FakeCandidate().watts + ms * plant.watts) / (1 + ms));
      };
    }
  };

  /// A pass takes as long as one run of each operation.
  struct InModel : ModelExperiment {
    InModel(FakeHarness& owner, Key own_size) : harness(owner), size(own_size) {}

    [[nodiscard]] std::vector<FakeCandidate> plants(const TunedChoices& trial_config) const {
      std::vector<FakeCandidate> used;
      for (const auto& [operation, all] : harness.script_.plants) {
        Key key{operation, size.tokens, size.context};
        for (const auto& [other, choice] : trial_config) {
          const bool serves = is_schedule(operation) || pass_of(other) == pass_of(size);
          if (other.operation == operation && serves) key = other;
        }
        used.push_back(harness.plant_of(key, trial_config));
        if (used.back().vice == InjectedFault::slow_at_128 && size.tokens == 128) used.back().ms *= 10;
        if (used.back().vice == InjectedFault::slow_after_a_context && size.context > 0) used.back().ms *= 10;
      }
      return used;
    }

    Outcome check_choices(const TunedChoices& trial_config) override {
      const std::vector<FakeCandidate> used = plants(trial_config);
      if (std::ranges::count(used, InjectedFault::hangs_in_model, &FakeCandidate::vice) > 0) hang();
      bool is_wrong = std::ranges::count(used, InjectedFault::wrong_in_model, &FakeCandidate::vice) > 0 ||
                      std::ranges::count(used, InjectedFault::wrong, &FakeCandidate::vice) > 0;
      for (const auto& [key, choice] : trial_config) {
        is_wrong =
            is_wrong || (size.tokens == 512 && harness.script_.plants.contains(key.operation) &&
                         harness.plant_of(key, trial_config).vice == InjectedFault::wrong_in_a_pass_of_512);
      }
      if (!is_wrong && std::ranges::count(used, InjectedFault::hangs_in_company, &FakeCandidate::vice) > 0)
        hang();
      return {is_wrong ? 1.0 : 0.0, 0.06, 0};
    }

    Stopwatch time_choices(const TunedChoices& trial_config) override {
      return [this, trial_config, used = plants(trial_config)] {
        passes_in_a_row = std::exchange(latest, trial_config) == trial_config ? passes_in_a_row + 1 : 1;
        double ms = 0, millijoules = 0;
        for (const FakeCandidate& plant : used) {
          const bool sags = plant.vice == InjectedFault::slow_when_sustained && passes_in_a_row > 2;
          const double own = (plant.ms_in_model > 0 ? plant.ms_in_model : plant.ms) * (sags ? 2 : 1);
          ms += own;
          millijoules += own * plant.watts;
        }
        return harness.run(ms, millijoules / ms);
      };
    }

    FakeHarness& harness;
    Key size;
    TunedChoices latest;
    int passes_in_a_row = 0;
  };

  [[nodiscard]] const FakeCandidate& plant_of(const Key& key, const TunedChoices& trial_config) const {
    const std::vector<FakeCandidate>& plants = script_.plants.at(key.operation);
    if (!trial_config.contains(key)) return plants.front();
    return *std::ranges::find(plants, trial_config.at(key), [](const FakeCandidate& plant) {
      return Choice{plant.variant, plant.knobs};
    });
  }

  Outcome check(InjectedFault vice) {
    std::this_thread::sleep_for(script_.time_to_check);
    poisoned_ = poisoned_ || vice == InjectedFault::poisons;
    if (poisoned_ || vice == InjectedFault::throws) throw unavailable("planted launch failure");
    if (vice == InjectedFault::crashes) crash();
    if (vice == InjectedFault::hangs) hang();
    if (vice == InjectedFault::dawdles) std::this_thread::sleep_for(std::chrono::milliseconds(400));
    Outcome outcome{vice == InjectedFault::wrong ? 0.011 : 0.004, 0.01, 7};
    if (vice == InjectedFault::not_finite) outcome.error = std::numeric_limits<double>::quiet_NaN();
    if (vice == InjectedFault::not_repeatable && ++racy_runs_ % 4 == 0) outcome.digest = 8;
    return outcome;
  }

  /// Gives the time with its noise.
  double run(double ms, double watts) {
    watts_ = watts;
    ++runs_;
    runs_.notify_all();
    return ms * (1 + script_.noise * std::uniform_real_distribution()(random_));
  }

  const Script& script_;
  std::mt19937 random_;
  bool poisoned_ = false;
  int racy_runs_ = 0;
  std::atomic<double> watts_ = 0;  ///< Of what ran last.
  std::atomic<int> runs_ = 0;
};

}  // namespace

OpenHarness open_fake_harness(const Script& script) {
  return [&script](const Warn&) { return std::make_unique<FakeHarness>(script); };
}

}  // namespace deltatune
