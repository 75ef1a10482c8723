#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "deltatune/kernel_tuning.hpp"
#include "runtime/custom/function.hpp"
#include "tuner/worker/process.hpp"

namespace deltatune::custom {

/// All that a worker needs to run a user's kernel. It only refers to the arrays.
struct KernelJob {
  struct Code {
    Source source;
    Constants constants;
  };
  struct Reference {
    Code code;
    Instance instance;
  };
  struct Operand {
    Parameter::Kind kind{};
    Element element{};
    std::size_t size = 0;
    std::string_view data, answer;
    bool compared = true;
    std::size_t result_at = 0;  ///< In the job's file, if results are handed back.

    /// For an array, `address` is where its address on the card is kept.
    [[nodiscard]] Parameter parameter(const void* address = nullptr) const {
      if (kind == Parameter::Kind::pointer) return {kind, {address, sizeof(void*)}, element};
      return {kind, {data.data(), size}, element};
    }
  };

  int device = 0;
  Code code;
  std::optional<Reference> reference;
  std::vector<Operand> operands;
  std::optional<Tolerance> tolerance;
  bool hands_back = false;  ///< The caller judges the compared arrays, so each check leaves them in the file.
  bool flush_l2 = false;

  [[nodiscard]] bool has_answer() const;

  /// Nothing else says what is right, and something is compared.
  [[nodiscard]] bool follows_default() const;
};

/// A workload that makes no sense is bad input.
KernelJob job_of(const Kernel& kernel, const Workload& workload, int device);

/// All that a verdict or a time depends on, the values of inputs and answers included.
std::string conditions_of(const KernelJob& job);

/// A file in memory, which is the worker's standard input.
class JobFile {
 public:
  explicit JobFile(KernelJob job);

  /// The worker program, which lies beside the library.
  [[nodiscard]] std::unique_ptr<Process> start_worker() const;

  /// What the latest check handed back, for each operand.
  [[nodiscard]] std::vector<std::string> results() const;

 private:
  KernelJob job_;
  Descriptor file_;
};

/// The worker's side.
KernelJob read_job(std::string_view file);
void hand_back(const KernelJob::Operand& operand, std::string_view result);

/// Begins the detail of a rejection for which the workload is to blame, and no candidate.
constexpr std::string_view bad_workload = "bad input: ";

}  // namespace deltatune::custom
