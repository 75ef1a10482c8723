#include "tuner/bench/measurements.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "runtime/engine/memory_budget.hpp"
#include "runtime/engine/page_tables.hpp"
#include "runtime/engine/weights.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/ops/moe/expert_layout.hpp"
#include "runtime/support/errors.hpp"
#include "tuner/workloads/operations.hpp"

namespace deltatune {
namespace {

constexpr std::array batch_sizes{8, 64};

}  // namespace

Measurements::Measurements(Device& device, std::string model, Plan plan)
    : device_(device),
      model_(std::move(model)),
      plan_(std::move(plan)),
      block_(with_any_mtp_block(plan_.shape(), model_).mtp) {}

std::vector<Measurement> Measurements::rows(const std::vector<int>& lengths) {
  const ModelShape& shape = plan_.shape();
  std::vector<Measurement> rows;
  const auto add_prefills = [&](const char* name, Setup setup) {
    for (const int tokens : lengths) {
      rows.push_back({fmt::format("{}/{}", name, tokens), tokens,
                      work_of_pass(shape, tokens, 0, plan_.precision()), "", 0,
                      [=, this] { return BatchStopwatch{passes(setup).prefill(tokens)}; }, true});
    }
  };
  add_prefills("prefill", Setup::tuned);
  for (const int context : std::set{usual_decode_context, std::max(usual_decode_context, lengths.back())}) {
    if (context + DecodeBatch::steps > shape.max_positions) continue;
    rows.push_back({fmt::format("decode/{}", context), 1, work_of_pass(shape, 1, context, plan_.precision()),
                    "", 0, [=, this] { return BatchStopwatch{passes(Setup::tuned).decode(context, 1)}; },
                    true});
  }
  for (const int count : batch_sizes) {
    if (usual_decode_context + DecodeBatch::steps > shape.max_positions || !fits_the_card(count)) continue;
    rows.push_back(
        {fmt::format("batch/{}", count), count,
         work_of_batch(shape, count, usual_decode_context, plan_.precision()), "", 0,
         [=, this] { return BatchStopwatch{passes(Setup::tuned).decode(usual_decode_context, count)}; },
         true});
  }
  if (block_ && fits_the_card(1)) add_drafts(rows, lengths);
  add_prefills("default", Setup::defaults);
  for (const int tokens : lengths) add_mixers(rows, tokens);
  if (shape.experts > 0) add_experts(rows, lengths);
  for (const int tokens : lengths) add_operations(rows, tokens);
  return rows;
}

void Measurements::add_drafts(std::vector<Measurement>& rows, const std::vector<int>& lengths) {
  constexpr int deepest = 3, longest_prompt = 2048;
  const ModelShape& shape = plan_.shape();
  if (DecodeBatch::capacity_for(usual_decode_context) > shape.max_positions) return;
  for (int depth = 1; depth <= deepest; ++depth) {
    rows.push_back({fmt::format("draft/{}", depth), 1 + depth,
                    work_of_pass(shape, 1 + depth, usual_decode_context, plan_.precision()), "", 0,
                    [=, this] {
                      return BatchStopwatch{
                          passes(Setup::with_mtp_block).decode(usual_decode_context, 1, depth)};
                    },
                    true});
  }
  for (const int tokens : lengths) {
    if (tokens > longest_prompt) continue;
    rows.push_back(
        {fmt::format("mtp_prefill/{}", tokens), tokens, work_of_pass(shape, tokens, 0, plan_.precision()), "",
         0, [=, this] { return BatchStopwatch{passes(Setup::with_mtp_block).prefill(tokens)}; }, true});
  }
}

/// A batch that is too large is left out, so that a small card's run still succeeds.
bool Measurements::fits_the_card(int sequences) const {
  const CacheLayout layout = device_layout(plan_);
  const std::size_t each = layout.state_bytes() +
                           layout.pages_for(usual_decode_context + DecodeBatch::steps) * layout.page_bytes();
  const std::size_t total = device_.info().total_memory;
  return stand_in_weights(plan_.shape(), placement_for(plan_.shape(), total)).bytes + sequences * each <
         total / 5 * 4;
}

Passes Measurements::passes(Setup setup) {
  if (!weights_) {
    require_room(device_, plan_);
    weights_ = upload_weights(device_, open_for_timing(device_, plan_, model_));
  }
  if (!engine_ || setup_ != setup) {
    engine_.reset();
    const bool drafts = setup == Setup::with_mtp_block;
    if (drafts && !weights_->weights.mtp) throw unavailable("the MTP block does not fit beside the model");
    const Plan plan = setup == Setup::defaults ? plan_.with({}) : plan_;
    engine_ = make_engine(device_, weights_, drafts ? plan.with_mtp(block_) : plan, {});
    setup_ = setup;
  }
  return {device_, *engine_, plan_.shape().vocabulary};
}

Measurement Measurements::operation(std::string name, const Key& size, MakeWorkload make) const {
  const Problem problem = plan_.problem(Key::of(size.task(), padded_rows(size.tokens), size.context));
  const Choice choice = plan_.choose(problem.key);
  return {std::move(name),
          size.tokens,
          work_of(problem.shape, plan_.problem(size).key),
          describe(choice),
          0,
          [this, problem, choice, make = std::move(make)]() -> BatchStopwatch {
            // A cache of experts would leave the operands no room. It grows back at the next prompt.
            if (const auto cache = weights_ ? weights_->expert_cache : nullptr)
              cache->resize(cache->sizes().fewest_slots);
            const std::shared_ptr<OpBenchmark> workload = make(problem);
            if (const Outcome outcome = workload->check(choice); !outcome.correct()) {
              throw unavailable("{} is wrong on this card: its error is {:.3g}", describe(choice),
                                outcome.error);
            }
            const BatchStopwatch batch = workload->batch_stopwatch(choice);
            // In this order, so that the workload outlives its stopwatch.
            return {[owned = std::pair(workload, batch.sample)] { return owned.second(); }, batch.runs};
          }};
}

void Measurements::add_mixers(std::vector<Measurement>& rows, int tokens) {
  const auto add_deltanet = [&](const char* name, int one_slow_head_in) {
    const DeltaInputs inputs{.tokens = tokens, .log_decay = [=](int head, double draw) {
                               return head % one_slow_head_in == 0 ? 0 : usual_log_decay(draw);
                             }};
    rows.push_back(operation(
        fmt::format("{}/{}", name, tokens), {Operation::deltanet, tokens}, [=, this](const Problem& problem) {
          return plan_.choose(problem.key).variant == "step" ? deltanet_mixer(device_, problem, tokens)
                                                             : deltanet_core(device_, problem, inputs);
        }));
  };
  if (plan_.shape().count(LayerKind::deltanet) > 0) {
    add_deltanet("deltanet", 4);
    add_deltanet("slow_deltanet", 1);
  }
  if (plan_.shape().count(LayerKind::attention) > 0) {
    rows.push_back(
        operation(fmt::format("attention/{}", tokens), {Operation::attention, tokens},
                  [=, this](const Problem& problem) { return attention_core(device_, problem, tokens); }));
  }
}

/// The first layer's, with all of them on the card.
void Measurements::add_experts(std::vector<Measurement>& rows, const std::vector<int>& lengths) {
  std::set<int> sizes{1};
  sizes.insert(batch_sizes.begin(), batch_sizes.end());
  for (const int tokens : lengths) sizes.insert(std::min(tokens, plan_.slice_tokens()));
  for (const RoutingSkew skew : {RoutingSkew::even, RoutingSkew::skewed}) {
    for (const int tokens : sizes) {
      rows.push_back(
          operation(fmt::format("{}/{}", skew == RoutingSkew::even ? "experts" : "skewed_experts", tokens),
                    {Operation::experts, tokens, 0, expert_part(plan_.shape(), 0)},
                    [=, this](const Problem& problem) { return routed_experts(device_, problem, skew); }));
    }
  }
}

/// A chunked prefill is shown as one run of its middle chunk for each chunk.
void Measurements::add_operations(std::vector<Measurement>& rows, int tokens) {
  const ModelShape& shape = plan_.shape();
  const int slices = ceil_div(tokens, plan_.slice_tokens());
  const int slice = ceil_div(tokens, slices);
  for (const auto& [task, runs] : tasks_over_all_tokens(shape, tokens)) {
    const Key size = Key::of(task, slice, task.operation == Operation::attention ? (tokens - slice) / 2 : 0);
    rows.push_back(operation(fmt::format("operation/{}/{}", name_of(task), tokens), size,
                             [this](const Problem& problem) { return make_op_benchmark(device_, problem); }));
    rows.back().runs = runs * slices;
  }
}

}  // namespace deltatune
