#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device/queue.hpp"
#include "runtime/ops/operands.hpp"
#include "runtime/ops/problem.hpp"
#include "runtime/ops/scratch.hpp"

namespace deltatune {

struct Knob {
  std::string_view name;
  std::vector<int> values;
  int preferred;
};

/// One launch of an operation, over `problem.key.tokens` rows of each sequence. The SequenceInfos say how
/// many are real.
struct Call {
  Queue& queue;
  Scratch scratch;
  const Problem& problem;
  const Choice& choice;
  const Operands& operands;

  [[nodiscard]] int knob(std::string_view name) const { return value_of(choice.knobs, name); }
  [[nodiscard]] int rows() const { return problem.key.tokens; }
  [[nodiscard]] int sequences() const { return problem.key.sequences; }

  template <class T>
  T* take(std::size_t rows, std::size_t columns) {
    return scratch.take<T>(rows * columns);
  }
};

/// One way to run an operation, described once for the runtime, the tuner, the builder and the benchmarks.
/// Its kernels, scratch and shared memory are whatever `launch` turns out to use.
class Variant {
 public:
  enum class Fit { none, usable, preferred };

  virtual ~Variant() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;

  /// The default is the first registered variant that is preferred.
  [[nodiscard]] virtual Fit fit(const Problem& problem) const = 0;
  [[nodiscard]] virtual std::vector<Knob> knobs(const Problem& /*problem*/) const { return {}; }

  /// Why these values, each allowed by itself, do not go together.
  [[nodiscard]] virtual std::optional<std::string> conflict(const Problem& /*problem*/,
                                                            const Knobs& /*knobs*/) const {
    return std::nullopt;
  }

  /// Whether the tuner should spend time on a choice that can run.
  [[nodiscard]] virtual bool promising(const Problem& /*problem*/, const Knobs& /*knobs*/) const {
    return true;
  }

  /// Whether a winner at `measured` tokens is still a good choice for the problem's.
  [[nodiscard]] virtual bool carries_over(const Problem& /*problem*/, const Choice& /*choice*/,
                                          int /*measured*/) const {
    return true;
  }

  /// False if the launches depend on the host's copy of the SequenceInfos.
  [[nodiscard]] virtual bool capturable() const { return true; }

  virtual void launch(Call call) const = 0;

 protected:
  static Fit fit_if(bool usable, bool preferred) {
    return !usable ? Fit::none : preferred ? Fit::preferred : Fit::usable;
  }
};

inline const std::vector<VariantPointer>& variants_of(const Task& task) {
  return record_of(task.operation).variants(task.part);
}

/// Null if the task has no such variant.
const Variant* find_variant(const Task& task, std::string_view name);

/// The variant with its preferred values.
Choice preferred_choice(const Problem& problem, const Variant& variant);

/// The choice must have no objection (see `objection_to`).
void launch(Queue& queue, Scratch scratch, const Problem& problem, const Choice& choice,
            const Operands& operands);

}  // namespace deltatune
