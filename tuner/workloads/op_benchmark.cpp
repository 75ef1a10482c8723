#include "tuner/workloads/op_benchmark.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/ops/catalog.hpp"
#include "runtime/ops/settings.hpp"
#include "runtime/ops/variant.hpp"
#include "tuner/workloads/operations.hpp"

namespace deltatune {
namespace {

using kernels::Digest;

/// The error allowed in any one sample. Rounding alone gives about a quarter of it.
double tolerance_for(const Problem& problem, const Choice& choice) {
  // The oracle rounds activations to FP8 too, but not weights of another type, which costs 0.03 to 0.04.
  if (multiplies_in_fp8(choice)) return problem.key.part.type == WeightType::fp8 ? 0.02 : 0.08;
  if (choice.knobs.contains(activation_bits_knob)) return 0.04;
  return problem.target.half_type() == DataType::bf16 ? 0.02 : 0.004;
}

/// A run this long gains nothing from being timed together with others.
constexpr double long_run_ms = 2;

}  // namespace

OpBenchmark::OpBenchmark(Device& device, Problem problem)
    : device_(device),
      problem_(std::move(problem)),
      totals_(allocate(DataType::f32, sizeof(Digest::Totals) / sizeof(float))) {}

Digest::Totals OpBenchmark::digest(const Choice& choice) {
  get_ready(choice);
  device_.fill(scratch_->get(), 0xff, scratch_bytes_);
  prepare();
  enqueue(choice, scratch_->get(), 0);

  totals_.zero();
  for (const DeviceSpan& result : results_) {
    const auto words = static_cast<kernels::i64>(result.count * size_of(result.type) / sizeof(kernels::u32));
    const int blocks = static_cast<int>(std::clamp<kernels::i64>(words / 8192, 1, 1024));
    device_.launch(Digest{static_cast<int>(size_of(result.type))}, {blocks},
                   {result.as<kernels::u32>(), words, totals_.as<Digest::Totals>()});
  }
  Digest::Totals totals{};
  device_.download(&totals, totals_.data, sizeof totals);
  return totals;
}

Outcome OpBenchmark::check(const Choice& choice) {
  const Digest::Totals totals = digest(choice);
  output_deviation_ = compare(output_samples(choice));
  state_deviation_ = compare(state_samples_);
  const double error = oracle::worse(output_deviation_.worst(), state_deviation_.worst());
  return {totals.not_finite > 0 ? std::numeric_limits<double>::quiet_NaN() : error,
          tolerance_for(problem_, choice), totals.hash};
}

BatchStopwatch OpBenchmark::batch_stopwatch(const Choice& choice) {
  get_ready(choice);
  const auto once = [&] { enqueue(choice, scratch_->get(), 0); };
  const int runs =
      device_.time(once) > long_run_ms && device_.time(once) > long_run_ms ? 1 : runs_timed_together();
  Replay work = [this, choice, runs, scratch = scratch_] {
    for (int run = 0; run < runs; ++run) enqueue(choice, scratch->get(), run);
  };
  if (find_variant(problem_.key.task(), choice.variant)->capturable()) work = device_.record(work);
  return {[this, work, runs, scratch = scratch_] { return device_.time(work) / runs; }, runs};
}

void OpBenchmark::get_ready(const Choice& choice) {
  DryRun dry_run;
  launch(dry_run, dry_run.scratch(), problem_, choice, operands(0));
  dry_run.kernels.insert({spec_of(Digest{2}), spec_of(Digest{4})});
  device_.load(dry_run.kernel_list());
  if (scratch_ && dry_run.scratch_bytes <= scratch_bytes_) return;

  scratch_.reset();
  scratch_bytes_ = std::max<std::size_t>(dry_run.scratch_bytes, 1);
  scratch_ = std::make_shared<Buffer>(device_.allocate(scratch_bytes_));
}

void OpBenchmark::enqueue(const Choice& choice, std::byte* scratch, int run) {
  std::size_t used = 0;
  launch(device_, {scratch, used}, problem_, choice, operands(run));
}

void OpBenchmark::Sample::add(const DeviceSpan& buffer, std::size_t first, const oracle::Values& values) {
  places.push_back(buffer.part(first, values.size()));
  expected.insert(expected.end(), values.begin(), values.end());
}

oracle::Deviation OpBenchmark::compare(const std::vector<Sample>& samples) {
  oracle::Deviation deviation;
  for (const Sample& sample : samples) deviation.add(gather(sample.places), sample.expected);
  return deviation;
}

DeviceSpan OpBenchmark::allocate(DataType type, std::size_t count) {
  return span_of(type, buffers_.emplace_back(device_.allocate(count * size_of(type))).get(), count);
}

DeviceSpan OpBenchmark::upload(const Pattern& pattern, std::size_t count) {
  const DeviceSpan span = allocate(pattern.type(), count > 0 ? count : pattern.values().size());
  span.tile(pattern.values());
  return span;
}

DeviceSpan OpBenchmark::span_of(DataType type, void* data, std::size_t count) const {
  return {&device_, type, static_cast<std::byte*>(data), count};
}

DeviceSpan OpBenchmark::allocate_rows(std::size_t width) {
  const std::size_t count = problem_.key.tokens * width;
  return allocate(half_, problem_.key.sequences * count).part((problem_.key.sequences - 1) * count, count);
}

DeviceSpan OpBenchmark::upload_rows(const Pattern& pattern, std::size_t width) {
  const DeviceSpan last = allocate_rows(width);
  span_of(half_, first_of_all(last), problem_.key.sequences * last.count).tile(pattern.values());
  last.tile(pattern.values());
  return last;
}

void OpBenchmark::start_sequences(LayerKind kind, int tokens, int position) {
  ModelShape one_layer = problem_.shape;
  one_layer.layers = {kind};
  sequences_ = std::make_unique<SyntheticSequences>(
      device_, device_layout(one_layer, problem_.target, problem_.key.part.kv_bits), problem_.key.sequences,
      position, tokens, problem_.key.tokens);
  const std::size_t bytes = std::span(sequences_->infos()).size_bytes();
  auto* on_device = allocate(DataType::f32, bytes / sizeof(float)).as<kernels::SequenceInfo>();
  device_.upload(on_device, sequences_->infos().data(), bytes);
  device_infos_ = on_device;
}

std::unique_ptr<Workload> make_workload(Device& device, const Problem& problem) {
  return make_op_benchmark(device, problem);
}

std::unique_ptr<OpBenchmark> make_op_benchmark(Device& device, const Problem& problem) {
  // A little short of the launch, so that every last chunk and block is a partial one.
  const int tokens = problem.key.tokens > 8 ? problem.key.tokens - 3 : problem.key.tokens;
  const Operands operands = stand_in_operands(problem);
  if (std::holds_alternative<kernels::DeltaMixer>(operands)) return deltanet_mixer(device, problem, tokens);
  if (std::holds_alternative<AttentionOperands>(operands)) return attention_mixer(device, problem, tokens);
  if (std::holds_alternative<RouterOperands>(operands)) return router(device, problem);
  if (std::holds_alternative<ExpertOperands>(operands))
    return routed_experts(device, problem, RoutingSkew::both);
  return projection(device, problem);
}

}  // namespace deltatune
