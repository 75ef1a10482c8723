#include "tuner/custom/guarded_operands.hpp"

#include <algorithm>
#include <atomic>

#include "runtime/support/parallel.hpp"
#include "tuner/measure/trial.hpp"

namespace deltatune::custom {
namespace {

using cuda::Driver;

constexpr std::size_t guard_bytes = 64 << 10;
constexpr std::size_t alignment = 256;
constexpr std::size_t least_l2_bytes = 1 << 20;
constexpr std::size_t spare_bytes = 256 << 20;  // For modules and graphs.

// A sample is long enough for the events' resolution, and too short for the host to be in the way.
constexpr double sample_ms = 0.2;
constexpr int most_launches = 64;
constexpr double needs_no_lead_ms = 2;
constexpr int most_samples_behind_a_lead = 16;
constexpr double most_leads = 8;

/// Each array has its own guard byte, so that a copy between guard zones is detected. As floats, all are
/// finite.
std::uint8_t guard_byte(std::size_t index) { return 0xC1 + index % 15; }

std::size_t aligned(std::size_t bytes) { return (bytes + alignment - 1) / alignment * alignment; }

bool differ(std::string_view first, std::string_view second) {
  constexpr std::size_t piece = 4 << 20;
  std::atomic<bool> found = false;
  parallel_for((first.size() + piece - 1) / piece, [&](std::size_t i) {
    if (!found && first.substr(i * piece, piece) != second.substr(i * piece, piece)) found = true;
  });
  return found;
}

}  // namespace

GuardedOperands::GuardedOperands(const Gpu& gpu, const KernelJob& job)
    : context_(*gpu.context),
      operands_(job.operands),
      arrays_(operands_.size()),
      l2_bytes_(std::max(gpu.info.l2_bytes, least_l2_bytes)) {
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    arguments_.push_back(operands_[i].parameter(&arrays_[i].values));
    if (operands_[i].kind != Parameter::Kind::pointer) continue;
    arrays_[i].memory = context_.allocate(operands_[i].size + 2 * guard_bytes);
    arrays_[i].values = arrays_[i].memory.get() + guard_bytes;
    refresh(i, arrays_[i].values);
  }
  if (job.flush_l2) l2_filler_ = context_.allocate(2 * l2_bytes_);
}

void GuardedOperands::fill(const std::byte* memory, std::uint8_t value, std::size_t bytes) {
  if (bytes == 0) return;
  context_.call("fill GPU memory", &Driver::cuMemsetD8Async, cuda::address_of(memory), value, bytes,
                stream_.get());
}

void GuardedOperands::refresh(std::size_t index, std::byte* place) {
  const KernelJob::Operand& operand = operands_[index];
  if (operand.data.empty()) return fill(place, 0xFF, operand.size);
  const Buffer& original = arrays_[index].original;
  if (!original) return staging_.upload(place, operand.data.data(), operand.size, stream_.get());
  context_.call("copy GPU memory", &Driver::cuMemcpyDtoDAsync, cuda::address_of(place),
                cuda::address_of(original.get()), operand.size, stream_.get());
}

void GuardedOperands::keep_original(std::size_t index) {
  const std::size_t size = operands_[index].size;
  if (arrays_[index].original || context_.free_memory() < size + spare_bytes) return;
  Buffer original = context_.allocate(size);
  refresh(index, original.get());
  arrays_[index].original = std::move(original);
}

void GuardedOperands::run(const Function& function) {
  function.check(arguments_);
  const auto is_writable = [&](std::size_t i) { return !function.signature().points_to_const(i); };
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    Array& array = arrays_[i];
    if (!array.memory) continue;
    array.has_result = false;
    if (is_writable(i) && !operands_[i].data.empty()) keep_original(i);
    if (is_writable(i) || array.changes) refresh(i, array.values);
    fill(array.memory.get(), guard_byte(i), guard_bytes);
    fill(array.values + operands_[i].size, guard_byte(i), guard_bytes);
  }
  function.launch(stream_.get(), arguments_);
  context_.call("wait for the kernel", &Driver::cuStreamSynchronize, stream_.get());
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    Array& array = arrays_[i];
    if (!array.memory) continue;
    inspect_guards(i);
    if (is_writable(i) && !array.changes && !operands_[i].data.empty())
      array.changes = differ(result(i), operands_[i].data);
  }
}

void GuardedOperands::inspect_guards(std::size_t index) {
  const Array& array = arrays_[index];
  const auto intact = static_cast<char>(guard_byte(index));
  const std::size_t after =
      download(array.values + operands_[index].size, guard_bytes, guard_).find_last_not_of(intact);
  if (after != std::string_view::npos) {
    throw Rejected(Fault::out_of_bounds,
                   fmt::format("it wrote up to {} bytes past the end of argument {}", after + 1, index));
  }
  const std::size_t before = download(array.memory.get(), guard_bytes, guard_).find_first_not_of(intact);
  if (before != std::string_view::npos) {
    throw Rejected(
        Fault::out_of_bounds,
        fmt::format("it wrote up to {} bytes before the start of argument {}", guard_bytes - before, index));
  }
}

std::string_view GuardedOperands::result(std::size_t index) {
  Array& array = arrays_[index];
  if (!std::exchange(array.has_result, true)) download(array.values, operands_[index].size, array.result);
  return array.result;
}

std::string_view GuardedOperands::download(const std::byte* memory, std::size_t bytes, std::string& to) {
  to.resize(bytes);
  staging_.download(to.data(), memory, bytes, stream_.get());
  return to;
}

std::function<void()> GuardedOperands::replay_of(const std::function<void()>& work) {
  return [this, graph = std::shared_ptr<CUgraphExec_st>(context_.record(stream_.get(), work))] {
    context_.call("launch a graph", &Driver::cuGraphLaunch, graph.get(), stream_.get());
  };
}

/// `places` has an address for each operand.
void GuardedOperands::reset(const std::vector<std::byte*>& places) {
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    if (arrays_[i].changes) refresh(i, places[i]);
  }
  if (l2_filler_) fill(l2_filler_.get(), 0, 2 * l2_bytes_);
}

// Nothing may come between timed launches, so each gets its own copy of the arrays that change. They are no
// more than stay in L2 together.
GuardedOperands::Sample GuardedOperands::record_sample(const Function& function, double once_ms) {
  std::size_t copy_bytes = 0;
  bool needs_host = false;
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    if (arrays_[i].changes) copy_bytes += aligned(operands_[i].size);
    needs_host = needs_host || (arrays_[i].changes && !arrays_[i].original);
  }
  const std::size_t most_copies = l2_filler_ ? 1 : l2_bytes_ / 2 / std::max<std::size_t>(copy_bytes, 1);
  const int launches = static_cast<int>(std::max(
      std::min({sample_ms / once_ms, double{most_launches}, static_cast<double>(most_copies)}), 1.0));

  const std::shared_ptr<std::byte> copies =
      copy_bytes > 0 && launches > 1 ? context_.allocate(copy_bytes * (launches - 1)) : nullptr;
  std::vector places(launches, own_places());
  std::byte* next = copies.get();
  for (std::vector<std::byte*>& place : std::span(places).subspan(1)) {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      if (arrays_[i].changes) place[i] = std::exchange(next, next + aligned(operands_[i].size));
    }
  }

  Sample sample{launches, [] {}, replay_of([&] {
                  for (const std::vector<std::byte*>& place : places) {
                    std::vector<Parameter> arguments(operands_.size());
                    for (std::size_t i = 0; i < arguments.size(); ++i)
                      arguments[i] = operands_[i].parameter(&place[i]);
                    function.launch(stream_.get(), arguments);
                  }
                }),
                copies};
  const auto reset_all = [this, places] {
    for (const std::vector<std::byte*>& place : places) reset(place);
  };
  if (copy_bytes > 0 || l2_filler_) sample.prepare = needs_host ? reset_all : replay_of(reset_all);
  return sample;
}

std::vector<std::byte*> GuardedOperands::own_places() const {
  std::vector<std::byte*> places(arrays_.size());
  std::ranges::transform(arrays_, places.begin(), &Array::values);
  return places;
}

std::vector<double> GuardedOperands::time(std::size_t runs, const Sample& sample) {
  while (marks_.size() <= 2 * runs) marks_.push_back(context_.make_event(CU_EVENT_DEFAULT));
  std::size_t turn = 0;
  const std::vector<double> all = context_.time(stream_.get(), std::span(marks_).first(2 * runs + 1), [&] {
    return turn++ % 2 == 0 ? sample.prepare() : sample.replay();
  });
  std::vector<double> times(runs);
  for (std::size_t run = 0; run < runs; ++run) times[run] = all[2 * run + 1] / sample.launches;
  return times;
}

Stopwatch GuardedOperands::stopwatch(std::shared_ptr<const Function> function, int samples_in_a_row) {
  const Sample one{1, [&] { reset(own_places()); }, [&] { function->launch(stream_.get(), arguments_); }};
  const double once_ms = time(2, one).back();
  const Sample sample = record_sample(*function, once_ms);
  const bool needs_lead = once_ms < needs_no_lead_ms;
  const int leads =
      needs_lead ? static_cast<int>(std::clamp(sample_ms / once_ms / sample.launches, 1.0, most_leads)) : 0;
  const int at_once = needs_lead ? std::min(samples_in_a_row, most_samples_behind_a_lead) : 1;
  return [=, this, kept = std::move(function), unread = std::vector<double>()]() mutable {
    if (unread.empty()) {
      // Untimed launches keep the card busy while the timed ones are enqueued, even if compilers occupy all
      // cores.
      for (int lead = 0; lead < leads; ++lead) {
        sample.prepare();
        sample.replay();
      }
      unread = time(at_once, sample);
    }
    const double ms = unread.front();
    unread.erase(unread.begin());
    return ms;
  };
}

}  // namespace deltatune::custom
