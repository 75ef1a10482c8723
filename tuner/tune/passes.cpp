#include <limits>

#include "tuner/tune/ledger.hpp"
#include "tuner/tune/tables.hpp"
#include "tuner/tune/whole_model.hpp"

namespace deltatune {
namespace {

/// Two engines with one plan differ by about this much, from where their memory happens to lie.
constexpr double losing_margin = 0.005;

class PassTuner {
 public:
  PassTuner(ModelSession& session, const ModelShape& shape, Ledger& ledger)
      : session_(session), shape_(shape), ledger_(ledger) {
    for (const Key& key : ledger.pending) {
      if (is_schedule(key.operation)) schedules_.push_back(key);
      // A pass of one sequence would never meet these.
      if (key.sequences > 1 || (key.operation == Operation::head && key.tokens > 1)) continue;
      if (is_schedule(key.operation) || ledger.entries.contains(key)) {
        keys_by_size_[{key.tokens, key.context}].push_back(key);
      }
    }
  }

  void run() {
    for_each_size([&](const PassSize& size, const std::vector<Key>& keys) {
      for (const Key& key : keys) {
        if (is_in_doubt(key) && !confirm(size, key)) return;
      }
    });
    for_each_size([&](const PassSize&, const std::vector<Key>& keys) {
      for (const Key& key : keys) {
        const bool is_settled = ledger_.entries.contains(key) || ledger_.given_up.contains(key);
        if (is_schedule(key.operation) && !is_settled) tune_schedule(key);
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

  [[nodiscard]] bool is_in_doubt(const Key& key) const {
    return ledger_.fallbacks.contains(key) && !ledger_.entries.at(key).confirmed;
  }

  /// What the profile would choose, but with the default in place of each winner yet to be confirmed.
  [[nodiscard]] TunedChoices accepted() const {
    TunedChoices choices;
    for (const auto& [key, entry] : ledger_.entries) {
      choices[key] = is_in_doubt(key) ? ledger_.fallbacks.at(key).choice : entry.choice;
    }
    return choices;
  }

  Report race(const PassSize& size, const TunedChoices& holder, const TunedChoices& challenger) {
    const ModelSubject pass = ModelSubject::pass(size.tokens, size.context);
    return session_.run({Trial::Task::race, as_subject(pass), {as_entrant(holder), as_entrant(challenger)}},
                        session_.filing_of(pass));
  }

  void warn_of(const PassSize& size, const Report& report) {
    session_.warn_once(fmt::format("cannot compare plans on the whole model at {} tokens ({}: {:.400})",
                                   label_of(size), name_of(report.fault), report.detail));
  }

  void overturn(const Key& key, const std::string& why, Fault fault = Fault::none) {
    session_.tell(fmt::format("{}: keeping the default, as {} is {} in the whole model", label_of(key),
                              describe(ledger_.entries.at(key).choice), why));
    ledger_.overturn(key, "lost_in_model", fault);
  }

  /// False if there is nothing sound to compare with.
  bool confirm(const PassSize& size, const Key& key) {
    const TunedChoices holder = accepted();
    TunedChoices challenger = holder;
    challenger[key] = ledger_.entries.at(key).choice;
    const Report report = race(size, holder, challenger);
    if (!report.passed() && report.culprit == 0) {
      warn_of(size, report);
      return false;
    }
    if (!report.passed()) {
      overturn(key, fmt::format("{} ({:.400})", name_of(report.fault), report.detail), report.fault);
    } else if (const auto result = compare_rounds(report.samples[1], report.samples[0]);
               result.is_slower(losing_margin)) {
      overturn(key, fmt::format("{:.1f}% slower", 100 * (result.ratio - 1)));
    } else {
      ledger_.entries.at(key).confirmed = true;
      session_.tell(fmt::format("{}: confirmed in the whole model ({:+.1f}%)", label_of(key),
                                100 * (result.ratio - 1)));
    }
    return true;
  }

  void tune_schedule(const Key& key) {
    const Ruling ruling =
        decide(session_, ledger_.contests.at(key), {}, accepted(), Clock::time_point::max());
    ledger_.enter(key, ruling);
    session_.tell(summary_of(key, ruling.entry));
  }

  /// Losses that each stay within the noise can add up to one that does not, and a schedule also bears on
  /// lengths that it was not measured at.
  void time_against_defaults(const PassSize& size, const std::vector<Key>& keys) {
    Report report = race(size, {}, accepted());
    const auto result = [&] { return compare_rounds(report.samples.at(1), report.samples.at(0)); };
    for (const std::vector<Key>& suspects : {keys, schedules_}) {
      if (!report.passed() || !result().is_slower(2 * losing_margin)) break;
      for (const Key& key : suspects) {
        if (ledger_.fallbacks.contains(key)) overturn(key, "part of a plan that is slower than the defaults");
      }
      report = race(size, {}, accepted());
    }
    if (!report.passed()) return warn_of(size, report);
    const double default_ms = median(report.samples[0]);
    const PassTime time{default_ms * result().ratio, default_ms};
    const std::size_t layers = layers_to_time(shape_, size.tokens + size.context).size();
    const bool is_whole = layers == shape_.layers.size();
    if (is_whole) ledger_.passes[size] = time;
    session_.tell(fmt::format("{}, {} tokens: {:.4g} -> {:.4g} ms",
                              is_whole ? "whole model" : fmt::format("{} layers", layers), label_of(size),
                              default_ms, time.ms));
  }

  ModelSession& session_;
  const ModelShape& shape_;
  Ledger& ledger_;
  std::map<PassSize, std::vector<Key>> keys_by_size_;
  std::vector<Key> schedules_;
  int shortest_misfit_ = std::numeric_limits<int>::max();
};

}  // namespace

void tune_whole_model(ModelSession& session, const ModelShape& shape, Ledger& ledger) {
  PassTuner(session, shape, ledger).run();
}

}  // namespace deltatune
