#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "deltatune/kernel_tuning.hpp"
#include "runtime/custom/function.hpp"
#include "tuner/worker/process.hpp"

namespace deltatune::custom {

/// All that a worker process needs to run a user's kernel. It does not own the arrays.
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

  /// Whether outputs are compared with the default config's, for lack of any other expected output.
  [[nodiscard]] bool follows_default() const;
};

/// A workload that makes no sense is bad input.
KernelJob job_of(const Kernel& kernel, const Workload& workload, int device);

/// All that a verdict or a time depends on, the values of inputs and answers included.
std::string conditions_of(const KernelJob& job);

/// A job in an in-memory file, which is the worker process's standard input.
class JobFile {
 public:
  explicit JobFile(KernelJob job);

  /// Starts the worker program, which is installed beside the library.
  [[nodiscard]] std::unique_ptr<Process> start_worker() const;

  /// What the latest check handed back, for each operand.
  [[nodiscard]] std::vector<std::string> results() const;

 private:
  KernelJob job_;
  Descriptor file_;
};

/// Parses the job file, in the worker process.
KernelJob read_job(std::string_view file);
void hand_back(const KernelJob::Operand& operand, std::string_view result);

/// Begins the detail of a rejection for which the workload is to blame, and no candidate.
constexpr std::string_view bad_workload = "bad input: ";

}  // namespace deltatune::custom
