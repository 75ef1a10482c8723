#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "deltatune/kernel_tuning.hpp"
#include "runtime/custom/function.hpp"
#include "runtime/support/descriptor.hpp"

namespace deltatune::custom {

/// All that a worker needs to run a user's kernel. It only refers to the arrays.
struct Job {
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
  };

  int device = 0;
  Code code;
  std::optional<Reference> reference;
  std::vector<Operand> operands;
  std::optional<Tolerance> tolerance;

  [[nodiscard]] bool has_answer() const;

  /// Nothing else says what is right, and something is compared.
  [[nodiscard]] bool follows_default() const;
};

/// A workload that makes no sense is bad input.
Job job_of(const Kernel& kernel, const Workload& workload, int device);

/// Leaves out the arrays' values, which many programs draw at random in each run.
std::string conditions_of(const Job& job);

/// A file in memory, and the job that its contents stand for.
Descriptor write_job(const Job& job);
Job read_job(std::string_view file);

/// Begins the detail of a rejection for which the workload is to blame, and no candidate.
constexpr std::string_view bad_workload = "bad input: ";

}  // namespace deltatune::custom
