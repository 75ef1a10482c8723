#pragma once

#include <gtest/gtest.h>

#include <sstream>

#include "runtime/profile/store.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/tune/fake_harness.hpp"
#include "tuner/model/tune.hpp"

namespace deltatune {

constexpr Key deltanet_key{Operation::deltanet, 128};
constexpr Key mlp_up_key{Operation::mlp_up, 128};

using Counts = std::map<std::string, int>;

inline bool mentions(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

/// A tune of fake candidates, into a folder of its own.
class Tuning : public testing::Test {
 protected:
  Tuning() {
    script.plants[Operation::deltanet] = {{"default", 1.0}, {"quick", 0.8}};
    script.plants[Operation::mlp_up] = {{"default", 2.0}, {"quick", 1.5}};
    script.log = sandbox.write("log", "");
    options.shape = released_shape("0.8B").value();
    options.keys = {deltanet_key};
    options.out = sandbox.path("profile.json");
    options.warn = [this](const std::string& text) { warnings += text + '\n'; };
    options.progress = [this](const std::string& text) { progress += text + '\n'; };
  }

  TuneResult run() { return tune(open_fake_harness(script), options); }

  [[nodiscard]] ModelProfile saved() const { return read_profile(options.out).profile.models.at(0); }

  Entry tuned(const Key& key = deltanet_key) {
    run();
    return saved().entries.at(key);
  }

  /// How many lines of the log begin with `prefix`.
  [[nodiscard]] int timings_of(std::string_view prefix) const {
    std::istringstream lines(sandbox.read("log"));
    int count = 0;
    for (std::string line; std::getline(lines, line);) count += line.starts_with(prefix) ? 1 : 0;
    return count;
  }

  [[nodiscard]] bool has_journal() const {
    return std::filesystem::exists(options.out.string() + ".journal");
  }

  Sandbox sandbox;
  Script script;
  TuneOptions options;
  std::string warnings, progress;
};

}  // namespace deltatune
