#include "tuner/custom/incumbents.hpp"

#include <algorithm>
#include <array>

#include "tuner/measure/trial.hpp"

namespace deltatune::custom {
namespace {

/// The other faults say that a candidate does not suit this card, or this tune's limits.
bool computes_wrongly(const Measurement& measurement) {
  constexpr std::array faults{Fault::wrong, Fault::not_finite, Fault::out_of_bounds, Fault::crashed};
  return std::ranges::any_of(faults, [&](Fault fault) { return measurement.rejection == name_of(fault); });
}

}  // namespace

Incumbents::Incumbents(std::filesystem::path profile, Record blank, bool has_answer)
    : profile_(std::move(profile)), blank_(std::move(blank)), has_answer_(has_answer) {
  const KernelProfile stored = read_winners(profile_);
  for (const WrongList& list : stored.wrong) {
    if (!has_answer && list.proven && list.is_about(blank_.source, blank_.sm, blank_.size))
      disqualified_ = list.configs;
  }
  std::copy_if(stored.records.rbegin(), stored.records.rend(), std::back_inserter(records_),
               [&](const Record& each) {
                 return each.competes_with(blank_) && !stored.is_refuted(each, each.winner.instance.config);
               });
}

std::optional<Config> Incumbents::kept_winner() const {
  return kept_ ? std::optional(kept_->winner.instance.config) : std::nullopt;
}

Findings Incumbents::verdicts_in(const std::vector<Measurement>& measurements) const {
  WrongList wrong{blank_.source.kernel, blank_.source.hash, blank_.sm, blank_.size}, right = wrong;
  for (const auto* list : {&earlier_, &measurements}) {
    for (const Measurement& each : *list) {
      if (computes_wrongly(each)) wrong.configs.insert(key_of(each.config));
      if (each.rejection.empty()) right.configs.insert(key_of(each.config));
    }
  }
  wrong.proven = has_answer_ && !right.configs.empty();
  Findings findings{.wrong = {wrong}, .right = {right}};
  if (has_answer_) findings.right.emplace_back(right).proven = true;
  return findings;
}

void Incumbents::save(const Record& record, const std::vector<Measurement>& measurements) const {
  Findings findings = verdicts_in(measurements);
  findings.records = {record};
  if (kept_) findings.records.push_back(*kept_);
  save_findings(profile_, findings);
}

void Incumbents::save_verdicts(const std::vector<Measurement>& measurements) const {
  const Findings findings = verdicts_in(measurements);
  if (!findings.wrong.front().configs.empty()) save_findings(profile_, findings);
}

}  // namespace deltatune::custom
