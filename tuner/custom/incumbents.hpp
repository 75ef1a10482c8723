#pragma once

#include "deltatune/kernel_tuning.hpp"
#include "runtime/custom/winners.hpp"

namespace deltatune::custom {

/// The stored winners that one tune competes with, and what that tune changes in their profile.
class Incumbents {
 public:
  /// `blank` says which card, source, size and objective the tune is for. An answer may also be a
  /// reference or a verify function.
  Incumbents(std::filesystem::path profile, Record blank, bool has_answer);

  /// The one that apps get first, and none that is known to be wrong.
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }

  /// Wrong by an earlier tune's answer, where this tune has none to overrule that.
  [[nodiscard]] bool is_disqualified(const Config& config) const {
    return disqualified_.contains(key_of(config));
  }

  /// It stays ahead of the tune's own record.
  void keep(const Record& record) { kept_ = record; }
  [[nodiscard]] std::optional<Config> kept_winner() const;

  /// Verdicts to save beside those of the search.
  void note(const std::vector<Measurement>& measurements) { earlier_ = measurements; }

  void save(const Record& record, const std::vector<Measurement>& measurements) const;

  /// For a tune with no result. It writes only if some candidate was wrong.
  void save_verdicts(const std::vector<Measurement>& measurements) const;

 private:
  [[nodiscard]] Findings verdicts_in(const std::vector<Measurement>& measurements) const;

  std::filesystem::path profile_;
  Record blank_;
  bool has_answer_;
  std::set<std::string> disqualified_;
  std::vector<Record> records_;
  std::optional<Record> kept_;
  std::vector<Measurement> earlier_;
};

}  // namespace deltatune::custom
