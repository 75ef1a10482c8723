#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tuner/model/model_harness.hpp"

namespace deltatune {

enum class InjectedFault {
  none,
  wrong,
  not_finite,
  not_repeatable,
  not_repeatable_at_512,
  wrong_at_512,
  throws,
  poisons,
  crashes,
  crashes_when_timed_long,
  hangs,
  fails_to_compile,
  crashes_the_compiler,
  hangs_the_compiler,
  wrong_in_model,
  wrong_in_a_pass_of_512,  ///< Whichever length it was chosen for.
  hangs_in_model,
  hangs_in_company,  ///< In the whole model, unless another is wrong there.
  crashes_in_layer,
  dawdles,
  slow_at_128,
  slow_after_a_context,
  slow_when_sustained,  ///< In the whole model, from its third pass in a row on.
};

/// A fake candidate with scripted times and faults.
struct FakeCandidate {
  std::string variant;
  double ms = 1;
  InjectedFault vice = InjectedFault::none;
  double ms_in_model = 0;  ///< 0: the same as alone.
  Knobs knobs;
  std::string source_hash = "first";
  double watts = 100;
  double ms_in_layer = 0;  ///< 0: the same as in the model.
};

/// A fake card and its candidates.
struct Script {
  std::map<Operation, std::vector<FakeCandidate>> plants;  ///< The default first.
  DeviceInfo device{.name = "Fake Card", .sm = 80, .target = {80, 163 << 10, 108}, .cublas = "13.0"};
  std::string disturbance;
  double noise = 0;  ///< Samples are up to this share too slow.
  bool has_energy_counter = true;
  bool model_fits = true;
  int most_sequences = 256;  ///< That fit for a round.
  std::chrono::milliseconds time_to_check{0};
  std::filesystem::path log;  ///< Gets "KEY CHOICE" whenever a candidate is made ready for timing alone.
};

/// `script` is read as each worker starts.
OpenHarness open_fake_harness(const Script& script);

}  // namespace deltatune
