#pragma once

#include "deltatune/kernel_tuning.hpp"
#include "runtime/custom/winners.hpp"

namespace deltatune::custom {

/// The stored winners that one tune competes with, and what that tune changes in their profile.
class Incumbents {
 public:
  /// `blank` says which card, source, size and objective the tune is for.
  Incumbents(std::filesystem::path profile, Record blank);

  /// The one that apps get first, and none that is known to be wrong.
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }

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
  std::vector<Record> records_;
  std::optional<Record> kept_;
  std::vector<Measurement> earlier_;
};

}  // namespace deltatune::custom
