// Which of one size's winners the whole model keeps. Each must be shown better there, alone or with others.
#include <algorithm>

#include "tuner/measure/blocks.hpp"
#include "tuner/tune/duel.hpp"
#include "tuner/tune/ledger.hpp"

namespace deltatune {
namespace {

/// For a winner that has already beaten the default alone.
constexpr double least_gain_in_model = 0.002;

/// What is worth a duel of its own, in shares of a pass. Long passes take longer, and show less.
struct Stakes {
  double gain;       ///< What a winner gains alone.
  double operation;  ///< What an operation takes, for its near winners.
  std::size_t near_winners;
};
constexpr Stakes short_stakes{0, 0.125, 2};
constexpr Stakes long_stakes{0.01, 0.2, 1};

/// Where operations are far too long to mind their neighbours, or to find their input in L2.
constexpr Stakes longest_stakes{0.01, 1, 0};

Stakes stakes_at(const PassSize& size) {
  if (size.tokens > (size.context > 0 ? 128 : 4096)) return longest_stakes;
  return size.tokens >= sustained_tokens ? long_stakes : short_stakes;
}

/// Attention that is tuned on an empty cache also serves contexts of up to twice this.
constexpr int middling_context = 2048;

class Confirmation {
 public:
  Confirmation(ModelSession& session, const ModelShape& shape, Ledger& ledger, PassSize size)
      : session_(session), shape_(shape), ledger_(ledger), size_(std::move(size)), stakes_(stakes_at(size_)) {
    for (const auto& [key, entry] : ledger.entries) {
      const bool is_met = key.tokens == size_.tokens && key.sequences == 1 && !is_schedule(key.operation) &&
                          (key.operation != Operation::attention || key.context == size_.context);
      if (is_met) pass_ms_ += runs_of(key) * entry.ms.value_or(0);
    }
  }

  void run(const std::vector<Key>& keys) {
    for (const Key& key : keys) {
      const Entry& entry = ledger_.entries.at(key);
      // Where energy is the objective, a winner may well have lost time.
      if (ledger_.is_in_doubt(key) && share_of(key, std::abs(*entry.default_ms - *entry.ms)) >= stakes_.gain)
        try_winner(key);
      try_near_winners(key);
    }
    std::vector<Key> undecided;
    std::ranges::copy_if(keys, std::back_inserter(undecided),
                         [&](const Key& key) { return ledger_.is_in_doubt(key); });
    try_together(undecided);
    for (const Key& key : keys) try_after_a_context(key);
  }

 private:
  [[nodiscard]] int runs_of(const Key& key) const { return runs_.at(allowing(16, shape_, key).task()); }
  [[nodiscard]] double share_of(const Key& key, double ms) const { return runs_of(key) * ms / pass_ms_; }

  /// Nothing, once there has been nothing sound to compare with.
  std::optional<Duel> challenge_with(TunedChoices changes) {
    if (!has_sound_holder_) return std::nullopt;
    const TunedChoices holder = ledger_.accepted();
    changes.insert(holder.begin(), holder.end());
    auto duel = hold_duel(session_, {size_}, holder, changes);
    has_sound_holder_ = duel.has_value();
    return duel;
  }

  static bool wins(const Duel& duel, double margin) {
    return duel.report.passed() && duel.result().is_faster(margin);
  }
  static bool loses(const Duel& duel) {
    return !duel.report.passed() || duel.result().is_slower(chance_margin);
  }

  void settle(const Key& key, const Duel& duel, const std::string& company) {
    if (wins(duel, least_gain_in_model)) {
      ledger_.entries.at(key).confirmed = true;
      session_.tell_sequel(label_of(key),
                           fmt::format("confirmed in the whole model{} ({})", company, duel.summary()));
    } else {
      overturn(session_, ledger_, key,
               fmt::format("no better in the whole model{} ({})", company, duel.summary()),
               duel.report.fault);
    }
  }

  /// One that neither wins nor loses stays in doubt.
  void try_winner(const Key& key) {
    const auto duel = challenge_with({{key, ledger_.entries.at(key).choice}});
    if (duel && (wins(*duel, least_gain_in_model) || loses(*duel))) settle(key, *duel, "");
  }

  void try_together(const std::vector<Key>& keys) {
    TunedChoices winners;
    for (const Key& key : keys) winners[key] = ledger_.entries.at(key).choice;
    const auto duel = keys.empty() ? std::nullopt : challenge_with(winners);
    if (!duel) return;
    for (const Key& key : keys) {
      // A fault is one winner's, and only a duel of its own shows whose.
      const auto own = duel->report.passed() ? duel : challenge_with({{key, winners.at(key)}});
      const bool in_company = duel->report.passed() && keys.size() > 1;
      if (own) settle(key, *own, in_company ? fmt::format(", as one of {}", keys.size()) : "");
    }
  }

  void try_near_winners(const Key& key) {
    std::vector<Entry> rivals = std::exchange(ledger_.near_winners[key], {});
    if (rivals.empty() || share_of(key, *rivals.front().ms) < stakes_.operation) return;
    std::erase_if(rivals,
                  [&](const Entry& rival) { return ledger_.racy[key.task()].contains(rival.choice); });
    rivals.resize(std::min(rivals.size(), stakes_.near_winners));
    for (const Entry& rival : rivals) {
      const auto duel = challenge_with({{key, rival.choice}});
      if (!duel) return;
      const bool is_better = wins(*duel, chance_margin) && repeats(key, rival.choice);
      if (is_better) ledger_.promote(key, rival);
      session_.tell_sequel(label_of(key),
                           fmt::format("{} {} in the whole model ({})", describe(rival.choice),
                                       is_better ? "takes over" : "does not take over", duel->summary()));
    }
  }

  bool repeats(const Key& key, const Choice& choice) {
    const Trial trial{Trial::Task::repeat, as_subject({key}), {as_entrant({{key, choice}})}};
    const Fault fault = session_.run(trial, session_.filing_of({key})).fault;
    if (fault == Fault::not_repeatable) ledger_.racy[key.task()].insert(choice);
    return fault == Fault::none;
  }

  void try_after_a_context(const Key& key) {
    const bool context_dominates =
        key.operation == Operation::attention && key.context == 0 && key.tokens < middling_context;
    if (!context_dominates || !ledger_.fallbacks.contains(key) || ledger_.is_in_doubt(key)) return;
    TunedChoices without = ledger_.accepted();
    without[key] = ledger_.fallbacks.at(key).choice;
    try {
      const auto duel =
          hold_duel(session_, {.size = size_, .more_context = middling_context}, without, ledger_.accepted());
      if (!duel || !loses(*duel)) return;
      overturn(session_, ledger_, key,
               fmt::format("worse after {} tokens ({})", middling_context, duel->summary()),
               duel->report.fault);
    } catch (const SetUpFailed&) {
      return;  // Such a context does not fit the card, so the choice will never meet it.
    }
  }

  ModelSession& session_;
  const ModelShape& shape_;
  Ledger& ledger_;
  PassSize size_;
  Stakes stakes_;
  std::map<Task, int> runs_ = tasks_of(shape_);
  double pass_ms_ = 0;  ///< The sum of its operations.
  bool has_sound_holder_ = true;
};

}  // namespace

void confirm_winners(ModelSession& session, const ModelShape& shape, Ledger& ledger, const PassSize& size,
                     const std::vector<Key>& keys) {
  Confirmation(session, shape, ledger, size).run(keys);
  ledger.withdraw_racy_winners();
}

void overturn(ModelSession& session, Ledger& ledger, const Key& key, const std::string& why, Fault fault) {
  session.tell_sequel(label_of(key), fmt::format("keeping the default, as {} is {}",
                                                 describe(ledger.entries.at(key).choice), why));
  ledger.overturn(key, "lost_in_model", fault);
}

}  // namespace deltatune
