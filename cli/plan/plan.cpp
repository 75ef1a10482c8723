#include "cli/plan/plan.hpp"

#include <fmt/core.h>

#include "runtime/api/drafting.hpp"
#include "runtime/cuda/blas_api.hpp"
#include "runtime/engine/memory_budget.hpp"
#include "runtime/support/json.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

Json to_json(const MemoryPlan& plan) {
  return {{"weights", plan.least.weights},     {"host_weights", plan.host_weights},
          {"scratch", plan.least.scratch},     {"full_scratch", plan.full_scratch},
          {"reserved", plan.reserved},         {"per_sequence", plan.least.per_sequence},
          {"per_token", plan.least.per_token}, {"longest_context", plan.longest_context},
          {"experts", plan.experts.experts},   {"experts_on_card", plan.experts.on_card}};
}

std::string as_table(const Json& plans, int max_positions) {
  Table table{{{""}, {"kv_bits=16", Align::right}, {"kv_bits=8", Align::right}}};
  const auto add = [&](const std::string& title, const char* key, double unit) {
    std::vector<std::string>& row = table.rows.emplace_back(1, title);
    for (const Json& plan : plans)
      row.push_back(fmt::format("{:.{}f}", plan.at(key).get<double>() / unit, unit > 1 ? 1 : 0));
  };
  constexpr double kib = 1 << 10, mib = 1 << 20;
  add("Weights, MiB", "weights", mib);
  const int experts = plans.front().at("experts");
  if (plans.front().at("host_weights") > 0)
    add(plans.front().at("experts_on_card") < experts ? "  and in host memory, with all experts"
                                                      : "  and the embedding in host memory",
        "host_weights", mib);
  if (experts > 0) add(fmt::format("Experts on the card, of {}", experts), "experts_on_card", 1);
  add("Scratch, MiB", "scratch", mib);
  add("  or for full prefill chunks, while there is room", "full_scratch", mib);
  add("Kept free for the driver and the pool, MiB", "reserved", mib);
  add("Each sequence, MiB", "per_sequence", mib);
  add("Each token, KiB", "per_token", kib);
  add(fmt::format("Longest context, of the model's {} tokens", max_positions), "longest_context", 1);
  std::vector<std::string>& block =
      table.rows.emplace_back(1, "With the MTP block, which --draft off leaves out");
  for (const Json& plan : plans) block.emplace_back(plan.at("mtp_block") == true ? "yes" : "no");
  const bool fits = plans.back().at("longest_context") > 0;
  return render_table(table) +
         (fits ? "" : "\nThe model does not fit; use a smaller quantisation or model.\n");
}

}  // namespace

std::string report_plan(const PlanRequest& request) {
  const ModelShape shape = with_block_for({.draft = request.draft, .draft_model = request.draft_model},
                                          read_shape(request.model), request.model);
  const std::size_t total = std::size_t{1} * request.max_memory_mib << 20,
                    overhead = cuda::blas_workspace_bytes;
  Json plans;
  for (const int bits : {16, 8}) {
    std::vector<std::string> settings = request.settings;
    settings.push_back(fmt::format("{}={}", kv_bits_knob, bits));
    const Plan plan(shape, target_for(request.generation), {}, settings);
    const bool has_block =
        draft_policy(DraftOption::parse(request.draft), plan, {}, total - std::min(total, overhead))
            .uses(DrafterKind::mtp);
    Json& figures = plans[fmt::format("kv{}", bits)];
    figures = to_json(plan_memory(has_block ? plan : plan.with_mtp({}), total, overhead));
    figures["mtp_block"] = has_block;
  }
  return request.json ? plans.dump() + '\n' : as_table(plans, shape.max_positions);
}

}  // namespace deltatune
