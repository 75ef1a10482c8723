#include <limits>

#include "tuner/measure/blocks.hpp"
#include "tuner/tune/duel.hpp"
#include "tuner/tune/ledger.hpp"
#include "tuner/tune/tables.hpp"
#include "tuner/tune/whole_model.hpp"

namespace deltatune {
namespace {

class PassTuner {
 public:
  PassTuner(ModelSession& session, const ModelShape& shape, Ledger& ledger)
      : session_(session), shape_(shape), ledger_(ledger) {
    for (const Key& key : ledger.pending) {
      if (key.operation == Operation::mlp || key.operation == Operation::prefill) shared_.push_back(key);
      // A pass of one sequence would never meet these.
      if (key.sequences > 1 || (key.operation == Operation::head && key.tokens > 1)) continue;
      if (is_schedule(key.operation) || ledger.entries.contains(key)) {
        keys_by_size_[{key.tokens, key.context}].push_back(key);
      }
    }
  }

  void run() {
    for_each_size([&](const PassSize& size, std::vector<Key> keys) {
      std::erase_if(keys, [](const Key& key) { return is_schedule(key.operation); });
      confirm_winners(session_, shape_, ledger_, size, keys);
    });
    for_each_size([&](const PassSize&, const std::vector<Key>& keys) {
      for (const Key& key : keys) {
        if (ledger_.is_open_schedule(key)) tune_schedule(key);
      }
    });
    for_each_size(
        [&](const PassSize& size, const std::vector<Key>& keys) { time_against_defaults(size, keys); });
  }

 private:
  /// A size that does not fit the card ends the work on it and on all that are longer.
  void for_each_size(const std::function<void(const PassSize&, const std::vector<Key>&)>& work) {
    for (const auto& [size, keys] : keys_by_size_) {
      const int length = size.tokens + size.context;
      try {
        if (length < shortest_misfit_) work(size, keys);
      } catch (const SetUpFailed& error) {
        shortest_misfit_ = length;
        session_.warn_once(fmt::format(
            "cannot run the whole model on {} tokens or more ({}); keeping each operation's own winner there",
            length, error.what()));
      }
      for (const Key& key : keys) {
        if (length >= shortest_misfit_ && !ledger_.entries.contains(key)) ledger_.given_up.insert(key);
      }
    }
  }

  void tune_schedule(const Key& key) {
    const Ruling ruling =
        decide(session_, ledger_.contests.at(key), {}, ledger_.accepted(), Clock::time_point::max());
    ledger_.enter(key, ruling);
    session_.tell(summary_of(key, ruling.entry));
  }

  [[nodiscard]] std::vector<Key> challengers_among(std::vector<Key> keys) const {
    std::erase_if(keys, [&](const Key& key) { return !ledger_.fallbacks.contains(key); });
    return keys;
  }

  /// A second look, which a winner that was only lucky is unlikely to pass. For a long pass it is the first
  /// under sustained load, so there the plan must show a gain. What all lengths share goes for a clear loss
  /// at any.
  std::optional<Duel> hold_to_defaults(const PassSize& size, const std::vector<Key>& keys) {
    const Venue venue{size, size.tokens >= sustained_tokens};
    std::optional<Duel> duel = hold_duel(session_, venue, {}, ledger_.accepted());
    const auto is_timed = [&] { return duel && duel->report.passed(); };
    const auto withdraw = [&](const std::vector<Key>& suspects) {
      for (const Key& key : challengers_among(suspects))
        overturn(session_, ledger_, key,
                 fmt::format("part of a plan that does not beat the defaults ({})", duel->summary()));
      duel = hold_duel(session_, venue, {}, ledger_.accepted());
    };
    if (is_timed() && duel->result().ratio > 1 - (venue.sustained ? chance_margin : 0)) withdraw(keys);
    if (is_timed() && duel->result().is_slower(2 * chance_margin)) withdraw(shared_);
    return duel;
  }

  void time_against_defaults(const PassSize& size, const std::vector<Key>& keys) {
    // That would take seconds, and show the winners of the same length without a context once more.
    if (size.tokens >= sustained_tokens && size.context > 0 && challengers_among(keys).empty()) return;
    const std::optional<Duel> duel = hold_to_defaults(size, keys);
    if (!duel) return;
    const Report& report = duel->report;
    if (!report.passed()) {
      return session_.warn_once(
          fmt::format("the tuned plan fails at {} tokens ({})", label_of(size), duel->summary()));
    }
    const double default_ms = median(report.samples[0]);
    const PassTime time{default_ms * compare_rounds(report.samples[1], report.samples[0]).ratio, default_ms,
                        report.load_of(1), report.load_of(0)};
    const std::size_t layers = layers_to_time(shape_, size.tokens + size.context).size();
    const bool is_whole = layers == shape_.layers.size();
    if (is_whole) ledger_.passes[size] = time;
    session_.tell(fmt::format("{}, {} tokens: {:.4g} -> {:.4g} ms ({}: {})",
                              is_whole ? "whole model" : fmt::format("{} layers", layers), label_of(size),
                              default_ms, time.ms, name_of(session_.objective()), duel->summary()));
  }

  ModelSession& session_;
  const ModelShape& shape_;
  Ledger& ledger_;
  std::map<PassSize, std::vector<Key>> keys_by_size_;
  std::vector<Key> shared_;  ///< The schedules that are measured at one length and serve all.
  int shortest_misfit_ = std::numeric_limits<int>::max();
};

}  // namespace

void tune_whole_model(ModelSession& session, const ModelShape& shape, Ledger& ledger) {
  PassTuner(session, shape, ledger).run();
}

}  // namespace deltatune
