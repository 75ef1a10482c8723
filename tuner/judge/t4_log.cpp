#include "runtime/support/json.hpp"
#include "tuner/judge/evidence.hpp"

namespace deltatune {
namespace {

const char* invalidity_of(Fault fault) {
  switch (fault) {
    case Fault::none:
      return "correct";
    case Fault::not_compiled:
      return "compile";
    case Fault::timed_out:
      return "timeout";
    case Fault::refused:
    case Fault::crashed:
      return "runtime";
    default:
      return "correctness";
  }
}

Json measurements_of(const Evaluation& evaluation, const Ranking& ranking, Objective objective) {
  Json all = Json::array();
  const auto add = [&](const char* name, double value, const char* unit) {
    if (value > 0) all.push_back({{"name", name}, {"value", value}, {"unit", unit}});
  };
  if (evaluation.fault != Fault::none) return all;
  add("time", median(evaluation.samples), "ms");
  add("error", evaluation.error, "");
  const auto placing = std::ranges::find(ranking.finalists, evaluation.candidate, &FinalistResult::candidate);
  if (placing == ranking.finalists.end()) return all;
  add("final_time", placing->ms, "ms");
  add("clock", placing->load.megahertz, "MHz");
  add("power", placing->load.watts, "W");
  if (objective == Objective::energy) add("energy", placing->ms * placing->load.watts / 1000, "J");
  return all;
}

Json result_of(const SearchRecord& search, std::size_t index, Objective objective) {
  const Ranking& ranking = search.ranking;
  const Evaluation& evaluation = ranking.evaluations[index];
  Json result{{"search", search.label},
              {"configuration", Json::parse(search.identities[index].knobs)},
              {"times", {{"runtimes", evaluation.samples}}},
              {"invalidity", invalidity_of(evaluation.fault)},
              {"correctness", evaluation.fault == Fault::none ? 1 : 0},
              {"measurements", measurements_of(evaluation, ranking, objective)},
              {"objectives", Json::array({name_of(objective)})}};
  if (evaluation.fault != Fault::none)
    result["rejection"] = {{"reason", name_of(evaluation.fault)}, {"detail", evaluation.detail}};
  if (ranking.winner && ranking.winner->candidate == evaluation.candidate) {
    result["decision"] = ranking.winner->decision;
    result["sequel"] = search.sequel;
  }
  return result;
}

}  // namespace

std::string t4_log(const Evidence& evidence) {
  Json results = Json::array();
  for (const SearchRecord& search : evidence.searches) {
    for (std::size_t index = 0; index < search.identities.size(); ++index)
      results.push_back(result_of(search, index, evidence.objective));
  }
  const Json log{
      {"schema_version", "1.0.0"},
      {"metadata",
       {{"timeunit", "milliseconds"}, {"device", label_of(evidence.card)}, {"deltatune", this_release()}}},
      {"results", std::move(results)}};
  return log.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace deltatune
