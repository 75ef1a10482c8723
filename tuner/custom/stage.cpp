#include "tuner/custom/stage.hpp"

#include <algorithm>

#include "tuner/measure/trial.hpp"

namespace deltatune::custom {
namespace {

using cuda::Driver;

constexpr std::size_t guard_bytes = 64 << 10;

// A sample is long enough for the events' resolution, and too short for the host to be in the way.
constexpr double sample_ms = 0.2;
constexpr int most_launches = 64;
constexpr double needs_no_lead_ms = 2;
constexpr int most_samples_behind_a_lead = 16;

/// Each array has its own, so that a copy from one guard to another shows. As floats, all are finite.
std::uint8_t guard_byte(std::size_t index) { return 0xC1 + index % 15; }

}  // namespace

Stage::Stage(const cuda::Context& context, const std::vector<Job::Operand>& operands)
    : context_(context), operands_(operands), arrays_(operands.size()) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Job::Operand& operand = operands[i];
    if (operand.kind != Parameter::Kind::pointer) {
      arguments_.push_back({operand.kind, {operand.data.data(), operand.size}});
      continue;
    }
    arrays_[i].memory = context.allocate(operand.size + 2 * guard_bytes);
    arrays_[i].values = arrays_[i].memory.get() + guard_bytes;
    arguments_.push_back(Parameter::of(arrays_[i].values));
    refresh(i);
  }
}

void Stage::fill(const std::byte* memory, std::uint8_t value, std::size_t bytes) {
  if (bytes == 0) return;
  context_.call("fill GPU memory", &Driver::cuMemsetD8Async, cuda::address_of(memory), value, bytes,
                stream_.get());
}

void Stage::refresh(std::size_t index) {
  const Job::Operand& operand = operands_[index];
  if (operand.data.empty()) return fill(arrays_[index].values, 0xFF, operand.size);
  staging_.upload(arrays_[index].values, operand.data.data(), operand.size, stream_.get());
}

void Stage::run(const Function& function) {
  function.check(arguments_);
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    if (!arrays_[i].memory) continue;
    if (!function.signature().points_to_const(i)) refresh(i);
    fill(arrays_[i].memory.get(), guard_byte(i), guard_bytes);
    fill(arrays_[i].values + operands_[i].size, guard_byte(i), guard_bytes);
  }
  function.launch(stream_.get(), arguments_);
  context_.call("wait for the kernel", &Driver::cuStreamSynchronize, stream_.get());
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    if (arrays_[i].memory) inspect_guards(i);
  }
}

void Stage::inspect_guards(std::size_t index) {
  const Array& array = arrays_[index];
  const auto intact = static_cast<char>(guard_byte(index));
  const std::size_t after =
      download(array.values + operands_[index].size, guard_bytes).find_last_not_of(intact);
  if (after != std::string_view::npos) {
    throw Rejected(Fault::out_of_bounds,
                   fmt::format("it wrote up to {} bytes past the end of argument {}", after + 1, index));
  }
  const std::size_t before = download(array.memory.get(), guard_bytes).find_first_not_of(intact);
  if (before != std::string_view::npos) {
    throw Rejected(
        Fault::out_of_bounds,
        fmt::format("it wrote up to {} bytes before the start of argument {}", guard_bytes - before, index));
  }
}

std::string_view Stage::result(std::size_t index) {
  return download(arrays_[index].values, operands_[index].size);
}

std::string_view Stage::download(const std::byte* memory, std::size_t bytes) {
  downloaded_.resize(std::max(downloaded_.size(), bytes));
  staging_.download(downloaded_.data(), memory, bytes, stream_.get());
  return {downloaded_.data(), bytes};
}

std::vector<double> Stage::time(std::size_t runs, const std::function<void()>& work) {
  while (marks_.size() <= runs) marks_.push_back(context_.make_event(CU_EVENT_DEFAULT));
  return context_.time(stream_.get(), std::span(marks_).first(runs + 1), work);
}

Stopwatch Stage::stopwatch(std::shared_ptr<const Function> function, int samples_in_a_row) {
  const auto launch = [&] { function->launch(stream_.get(), arguments_); };
  const double once_ms = time(2, launch).back();
  const int launches = static_cast<int>(std::clamp(sample_ms / once_ms, 1.0, double{most_launches}));
  const std::shared_ptr<CUgraphExec_st> graph = context_.record(stream_.get(), [&] {
    for (int i = 0; i < launches; ++i) launch();
  });
  const bool needs_lead = once_ms < needs_no_lead_ms;
  const int at_once = needs_lead ? std::min(samples_in_a_row, most_samples_behind_a_lead) : 1;
  return [=, this, kept = std::move(function), unread = std::vector<double>()]() mutable {
    const auto replay = [&] {
      context_.call("launch a graph", &Driver::cuGraphLaunch, graph.get(), stream_.get());
    };
    if (unread.empty()) {
      // The card is busy with this one while the timed ones are enqueued, however many compilers have the
      // cores.
      if (needs_lead) replay();
      unread = time(at_once, replay);
    }
    const double ms = unread.front();
    unread.erase(unread.begin());
    return ms / launches;
  };
}

}  // namespace deltatune::custom
