#include "runtime/ops/schedules.hpp"

#include <utility>

#include "runtime/ops/fusions.hpp"

namespace deltatune {
namespace {

/// One knob that the engine reads. It launches nothing itself.
class Schedule : public Variant {
 public:
  Schedule(std::string_view name, Knob knob) : name_(name), knob_(std::move(knob)) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] Fit fit(const Problem& /*problem*/) const override { return Fit::preferred; }
  [[nodiscard]] std::vector<Knob> knobs(const Problem& /*problem*/) const override { return {knob_}; }

  /// Shorter pieces only save memory.
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const int tokens = value_of(knobs, knob_.name);
    return tokens >= 1024 && tokens < problem.key.tokens;
  }

  void launch(Call /*call*/) const override {}

 private:
  std::string_view name_;
  Knob knob_;
};

class Parts : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return unfused; }
  [[nodiscard]] Fit fit(const Problem& /*problem*/) const override { return Fit::preferred; }
  void launch(Call /*call*/) const override {}
};

std::vector<int> piece_lengths() { return {64, 128, 256, 512, 1024, 2048, 4096, 8192, longest_slice}; }

}  // namespace

VariantPointer in_parts() { return std::make_unique<Parts>(); }
VariantPointer mlp_schedule() {
  return std::make_unique<Schedule>("chunked", Knob{"chunk_tokens", piece_lengths(), longest_slice});
}
VariantPointer prefill_schedule() {
  return std::make_unique<Schedule>("sliced", Knob{"slice_tokens", piece_lengths(), 8192});
}

}  // namespace deltatune
