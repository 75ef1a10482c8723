#include "tuner/tune/session.hpp"

#include <algorithm>

#include "runtime/profile/store.hpp"
#include "runtime/support/destination.hpp"
#include "runtime/support/hash.hpp"

namespace deltatune {
namespace {

constexpr int max_disturbance_warnings = 3;

/// A broken file in the user's folder must not keep the tuner from replacing it, nor be lost.
void set_aside_if_broken(const std::filesystem::path& file, const Warn& warn) {
  try {
    if (std::filesystem::is_regular_file(file) && !std::filesystem::is_empty(file)) read_profile(file);
  } catch (const NewerFormat&) {
    throw;
  } catch (const Error& error) {
    std::filesystem::path spare = file.string() + ".broken";
    while (std::filesystem::exists(spare)) spare += "~";
    std::filesystem::rename(file, spare);
    warn(fmt::format("{}; moved it to {}", error.what(), spare.string()));
  }
}

}  // namespace

std::size_t Contest::find(const Choice& choice) const {
  return std::ranges::find(candidates, choice, &Candidate::choice) - candidates.begin();
}

Session::Session(const OpenLab& open_lab, const TuneOptions& options)
    : options_(options),
      worker_(open_lab, options.deadlines, [this](const std::string& text) { warn_once(text); }),
      device_(worker_.info()),
      profile_path_(options.out.empty() ? user_profile_path(card_of(device_)) : options.out) {
  for (const Dimension& each : speed_dimensions) dimensions_ += fmt::format("{},", options.shape.*each.value);
  if (options.out.empty()) set_aside_if_broken(profile_path_, options.warn);
  profile_to_extend(profile_path_, card_of(device_));  // Refuse it before leaving a journal beside it.
  check_outputs({profile_path_});
  open_journal();
}

void Session::open_journal() try {
  const std::string path = profile_path_.string() + ".journal";
  journal_.emplace(
      path, [&] { tell("Waiting for another tune of " + profile_path_.string()); }, budget_mark(1));
  if (journal_->size() > 0) tell(fmt::format("Resuming with {} results in {}", journal_->size(), path));
} catch (const OutOfTime&) {
  tell("The budget ended before the other tune did");
}

Contest Session::open_contest(const Key& key) {
  Contest contest{key, worker_.candidates(key)};
  std::string text = fmt::format("{}\n{}\n{}\n{}\n", label_of(card_of(device_)), device_.compiler,
                                 device_.cublas, dimensions_);
  for (const auto& [choice, source_hash] : contest.candidates) {
    text += fmt::format("{} {} {}\n", describe(choice), choice.algorithm, source_hash);
  }
  contest.search_hash = search_hashes_[key] = hash_of(text);
  return contest;
}

Report Session::run(const Trial& trial) {
  if (!journal_) throw OutOfTime();
  const std::string id = id_of(trial, conditions_of(trial.subject));
  const std::size_t timed = trial.task == Trial::Task::repeat ? 0 : trial.entrants.size();
  const auto known = journal_->find(id);
  if (known && (known->passed() ? known->samples.size() == timed : known->culprit < trial.entrants.size())) {
    return *known;
  }
  Report report = worker_.run(trial, budget_mark(1));
  journal_->record(topic_of(trial.subject.key), id, report);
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

void Session::close_journal(const std::vector<Key>& finished, const std::vector<Key>& unfinished) {
  std::set<std::string> topics;
  for (const Key& key : finished) topics.insert(topic_of(key));
  for (const Key& key : unfinished) topics.erase(topic_of(key));
  if (journal_) journal_->close(topics);
}

void Session::tell(const std::string& text) const {
  options_.progress(
      fmt::format("{:5.1f} s  {}", std::chrono::duration<double>(Clock::now() - start_).count(), text));
}

void Session::warn_once(const std::string& text) {
  if (warnings_.insert(text).second) options_.warn(text);
}

std::string Session::topic_of(const Key& key) const {
  return fmt::format("{}/{}+{}", hash_of(dimensions_), key.tokens, key.context);
}

std::string Session::conditions_of(const Subject& subject) const {
  if (!subject.whole_model) return search_hashes_.at(subject.key);
  std::string text = fmt::format("{} {}", options_.shape.layers.size(), options_.shape.vocabulary);
  for (const auto& [key, search_hash] : search_hashes_) text += search_hash;
  return text;
}

}  // namespace deltatune
