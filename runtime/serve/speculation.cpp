#include "runtime/serve/speculation.hpp"

#include <algorithm>
#include <map>

namespace deltatune {
namespace {

std::vector<Draft> proposals_of(DrafterKind kind, std::span<const Drafting> step) {
  std::vector<Draft> drafts;
  for (const auto& [speculation, entry, history, most] : step)
    drafts.push_back(
        speculation->drafter(kind).propose(history, entry->ids.front(), std::min(most, most_drafts)));
  return drafts;
}

/// For each sequence, on average.
double expected_tokens(const RoundKind& round, std::span<const Drafting> step,
                       std::span<const Draft> drafts) {
  double tokens = 0;
  for (std::size_t i = 0; i < step.size(); ++i)
    tokens +=
        step[i].speculation->drafter(round.drafter).expected_tokens(std::min(drafts[i].count, round.depth));
  return tokens / static_cast<double>(step.size());
}

}  // namespace

Drafter& Speculation::drafter(DrafterKind kind) {
  if (kind == DrafterKind::mtp) return mtp_;
  return lookup_;
}

void Speculation::after_pass(BatchEntry& entry) {
  ++counts_.passes;
  counts_.drafts_proposed += entry.draft.count;
  verified_.clear();
  for (int i = 0; i < entry.draft.count; ++i)
    verified_.push_back({entry.draft.tokens[i], std::move(entry.after_drafts[i])});
  mtp_.expect(entry.draft.drafter == DrafterKind::mtp ? entry.draft.tokens : Ids());
}

bool Speculation::hear(Token chosen) {
  mtp_.hear(chosen);
  lookup_.hear(chosen);
  if (!verified_.empty() && verified_.front().draft != chosen) verified_.clear();
  if (verified_.empty()) return false;
  ++counts_.drafts_accepted;
  return true;
}

std::optional<SampledToken> Speculation::append_if_verified(SequenceState& sequence) {
  if (verified_.empty() || !sequence.keep_draft()) return std::nullopt;
  SampledToken next = std::move(verified_.front().next);
  verified_.pop_front();
  return next;
}

void add_drafts(const DraftPolicy& policy, std::span<const Drafting> step) {
  std::map<DrafterKind, std::vector<Draft>> proposals;
  std::optional<RoundKind> best;
  double best_gain = 1;
  for (const RoundCost& cost : policy.rounds_for(static_cast<int>(step.size()))) {
    const RoundKind& round = cost.kind;
    if (break_even_tokens(cost) >= 1 + round.depth) continue;
    std::vector<Draft>& drafts = proposals[round.drafter];
    if (drafts.empty()) drafts = proposals_of(round.drafter, step);
    const double gain = expected_tokens(round, step, drafts) / break_even_tokens(cost);
    if (gain <= best_gain) continue;
    best = round;
    best_gain = gain;
  }
  for (std::size_t i = 0; best && i < step.size(); ++i) {
    step[i].entry->draft = std::move(proposals[best->drafter][i]);
    step[i].entry->draft.shorten_to(best->depth);
  }
}

}  // namespace deltatune
