#include "tuner/judge/session.hpp"

#include "runtime/support/destination.hpp"
#include "runtime/support/files.hpp"

namespace deltatune {
namespace {

constexpr int max_disturbance_warnings = 3;

}  // namespace

Session::Session(StartWorker start_worker, SessionOptions options)
    : options_(std::move(options)),
      worker_(std::move(start_worker), options_.deadlines,
              [this](const std::string& text) { warn_once(text); }),
      device_(worker_.info()),
      evidence_{card_of(device_), options_.objective} {
  if (objective() == Objective::energy && !worker_.has_energy_counter()) {
    throw unavailable("{} has no energy counter that NVML can read, so it can be tuned only for time",
                      device_.name);
  }
}

Trial::Task Session::race_task(bool sustained) const {
  if (objective() == Objective::energy) return Trial::Task::meter;
  return sustained ? Trial::Task::sustain : Trial::Task::race;
}

void Session::open_journal(const std::filesystem::path& profile,
                           const std::function<bool(const std::string&)>& is_outdated) try {
  const std::string path = profile.string() + ".journal";
  check_outputs({options_.log, options_.html}, {profile, path});
  journal_.emplace(
      path, [&] { tell("Waiting for another tune of " + profile.string()); }, budget_mark(1));
  if (is_outdated) journal_->drop(is_outdated);
  if (journal_->size() > 0) tell(fmt::format("Resuming with {} results in {}", journal_->size(), path));
} catch (const OutOfTime&) {
  tell("The budget ended before the other tune did");
}

Report Session::run(const Trial& trial, const JournalKey& journal_key) {
  if (!journal_) throw OutOfTime();
  const std::string id =
      id_of(trial, journal_key.conditions + (objective() == Objective::energy ? " for energy" : ""));
  const std::size_t timed = trial.task == Trial::Task::repeat ? 0 : trial.trial_configs.size();
  const auto known = journal_->find(id);
  if (known &&
      (known->passed() ? known->samples.size() == timed : known->culprit < trial.trial_configs.size())) {
    return *known;
  }
  Report report = worker_.run(trial, budget_mark(1));
  journal_->record(journal_key.topic, id, report);
  if (!report.disturbance.empty() && disturbances_++ < max_disturbance_warnings) {
    warn_once(fmt::format("timings may be off: {}", report.disturbance));
  }
  return report;
}

Clock::time_point Session::budget_mark(double share) const {
  constexpr double for_ever = 1e9;
  if (options_.budget_seconds.value_or(for_ever) >= for_ever) return Clock::time_point::max();
  const auto now = Clock::now();
  const auto left = std::chrono::duration<double>(*options_.budget_seconds) - (now - start_);
  return now + std::chrono::duration_cast<Clock::duration>(share * left);
}

void Session::close_journal(const std::set<std::string>& finished_topics) {
  if (journal_) journal_->close(finished_topics);
}

void Session::keep_evidence(SearchRecord search) {
  std::erase_if(evidence_.searches,
                [&](const SearchRecord& earlier) { return earlier.label == search.label; });
  evidence_.searches.push_back(std::move(search));
}

void Session::tell_sequel(const std::string& label, const std::string& text) {
  tell(fmt::format("{}: {}", label, text));
  const auto search = std::ranges::find(evidence_.searches, label, &SearchRecord::label);
  if (search != evidence_.searches.end()) search->sequel.push_back(text);
}

void Session::write_evidence() {
  for (const auto& [file, render] :
       {std::pair(options_.log, &t4_log), std::pair(options_.html, &search_page)}) {
    if (file.empty()) continue;
    if (evidence_.searches.empty()) {
      warn_once(fmt::format("nothing was measured, so {} was not written", file.string()));
    } else {
      write_atomically(file, render(evidence_));
    }
  }
}

void Session::tell(const std::string& text) const {
  options_.progress(
      fmt::format("{:5.1f} s  {}", std::chrono::duration<double>(Clock::now() - start_).count(), text));
}

void Session::warn_once(const std::string& text) {
  if (warnings_.insert(text).second) options_.warn(text);
}

}  // namespace deltatune
