#pragma once

#include "deltatune/kernel_tuning.hpp"
#include "runtime/custom/winners.hpp"

namespace deltatune::custom {

/// The stored winners that a tune measures again, and the changes that the tune makes to their profile.
class Incumbents {
 public:
  /// `blank` says which card, source, size and objective the tune is for. An answer may also be a
  /// reference or a verify function.
  Incumbents(std::filesystem::path profile, Record blank, bool has_answer);

  /// The stored winners, without those known to be wrong. The one that apps would load comes first.
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }

  /// Whether an earlier tune found the config wrong, and this tune has no expected output to overrule that.
  [[nodiscard]] bool is_disqualified(const Config& config) const {
    return disqualified_.contains(key_of(config));
  }

  /// Keeps a stored record ahead of this tune's own.
  void keep(const Record& record) { kept_ = record; }
  [[nodiscard]] std::optional<Config> kept_winner() const;

  /// Correctness results to save beside those of the search.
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
