#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/cuda/staging.hpp"
#include "tuner/custom/job.hpp"
#include "tuner/measure/outcome.hpp"

namespace deltatune::custom {

/// A job's operands on the card, each array between two guard zones.
class Stage {
 public:
  Stage(const cuda::Context& context, const std::vector<Job::Operand>& operands);

  /// Runs it once on fresh values. Throws Rejected if it wrote in a guard zone.
  void run(const Function& function);

  /// What the run left in an array. It lasts until the next call.
  std::string_view result(std::size_t index);

  /// Launches follow one another as in an app, on warm caches and on what the last one left.
  Stopwatch stopwatch(std::shared_ptr<const Function> function, int samples_in_a_row);

 private:
  struct Array {
    Buffer memory;
    std::byte* values = nullptr;
  };

  void fill(const std::byte* memory, std::uint8_t value, std::size_t bytes);
  void refresh(std::size_t index);
  void inspect_guards(std::size_t index);
  std::string_view download(const std::byte* memory, std::size_t bytes);
  std::vector<double> time(std::size_t runs, const std::function<void()>& work);

  const cuda::Context& context_;
  const std::vector<Job::Operand>& operands_;
  cuda::Owned<CUstream> stream_ = context_.make_stream();
  std::vector<cuda::Owned<CUevent>> marks_;
  cuda::Staging staging_{context_};
  std::vector<Array> arrays_;  ///< Empty for the other operands.
  std::vector<Parameter> arguments_;
  std::string downloaded_;
};

}  // namespace deltatune::custom
