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
class GuardedOperands {
 public:
  GuardedOperands(const Gpu& gpu, const KernelJob& job);

  /// Runs the kernel once on fresh values. Throws Rejected if it wrote in a guard zone.
  void run(const Function& function);

  /// What the run left in an array. It lasts until the next run.
  std::string_view result(std::size_t index);

  /// Every timed launch has fresh values in each array that any run so far has changed. Caches are warm,
  /// unless the job flushes L2.
  Stopwatch stopwatch(std::shared_ptr<const Function> function, int samples_in_a_row);

 private:
  struct Array {
    Buffer memory;
    std::byte* values = nullptr;
    Buffer original;          ///< Its first values, once they are needed again and if the card has room.
    std::string result;       ///< What a run left in it.
    bool has_result = false;  ///< Of the latest run.
    bool changes = false;
  };

  /// Launches to time in a row, and the untimed work that must come before them.
  struct Sample {
    int launches = 1;
    std::function<void()> prepare, replay;
    std::shared_ptr<std::byte> copies;  ///< Of the arrays that change, for all launches but the first.
  };

  Sample record_sample(const Function& function, double once_ms);
  std::function<void()> replay_of(const std::function<void()>& work);
  void reset(const std::vector<std::byte*>& places);
  [[nodiscard]] std::vector<std::byte*> own_places() const;
  void keep_original(std::size_t index);

  void fill(const std::byte* memory, std::uint8_t value, std::size_t bytes);
  void refresh(std::size_t index, std::byte* place);
  void inspect_guards(std::size_t index);
  std::string_view download(const std::byte* memory, std::size_t bytes, std::string& to);
  std::vector<double> time(std::size_t runs, const Sample& sample);

  const cuda::Context& context_;
  const std::vector<KernelJob::Operand>& operands_;
  cuda::Owned<CUstream> stream_ = context_.make_stream();
  std::vector<cuda::Owned<CUevent>> marks_;
  cuda::Staging staging_{context_};
  std::vector<Array> arrays_;  ///< Empty for the other operands.
  std::vector<Parameter> arguments_;
  std::string guard_;
  std::size_t l2_bytes_;
  Buffer l2_filler_;  ///< If L2 is to be flushed.
};

}  // namespace deltatune::custom
