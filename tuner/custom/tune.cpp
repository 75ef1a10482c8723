#include <dlfcn.h>

#include <algorithm>

#include "runtime/custom/winners.hpp"
#include "runtime/support/destination.hpp"
#include "runtime/support/hash.hpp"
#include "tuner/custom/candidates.hpp"
#include "tuner/custom/failures.hpp"
#include "tuner/custom/job.hpp"
#include "tuner/custom/times.hpp"

namespace deltatune::custom {
namespace {

const Subject own_answers{"null"};

std::filesystem::path worker_program() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&worker_program), &library);
  return std::filesystem::weakly_canonical(library.dli_fname).replace_filename("deltatune-worker");
}

SessionOptions session_options(const TuneOptions& options) {
  const auto or_nobody = [](const Warn& listener) { return listener ? listener : [](const std::string&) {}; };
  SessionOptions session{.warn = or_nobody(options.on_warning),
                         .progress = or_nobody(options.on_progress),
                         .objective = static_cast<deltatune::Objective>(options.objective),
                         .log = options.log,
                         .html = options.html};
  session.deadlines.run = options.deadline;
  session.deadlines.set_up = session.deadlines.compile + options.deadline;  // It runs the reference.
  return session;
}

std::filesystem::path checked_profile(const Kernel& kernel, const TuneOptions& options) {
  if (options.evaluations == 0 || options.samples < 0 || options.deadline.count() <= 0) {
    throw bad_input("{} evaluations of {} samples with a deadline of {} ms: give numbers above 0",
                    options.evaluations, options.samples, options.deadline.count());
  }
  std::filesystem::path file = options.profile.empty() ? user_winners_path(kernel.name) : options.profile;
  read_winners(file);
  check_outputs({file, options.times, options.log, options.html}, {kernel.file});
  return file;
}

class KernelTuner {
 public:
  KernelTuner(const Kernel& kernel, const Workload& workload, const TuneOptions& options)
      : kernel_(kernel),
        options_(options),
        repeatable_(workload.repeatable),
        job_(job_of(kernel, workload, options.device)),
        profile_(checked_profile(kernel, options)),
        candidates_(kernel),
        space_hash_(candidates_.hash()),
        job_file_(write_job(job_)),
        session_([this] { return std::make_unique<Process>(worker_program(), job_file_.number()); },
                 session_options(options)) {
    const DeviceInfo& card = session_.device();
    filing_ = {deltatune::hash_of(card.name + label_of(kernel) + job_.code.source.hash),
               deltatune::hash_of(fmt::format("{} {} {} {} {}", card.name, card.compiler, options.samples,
                                              options.deadline.count(), conditions_of(job_)))};
  }

  TuneResult run() {
    if (!options_.times.empty()) TimesFile(options_.times, session_.device());  // Refuse it before the work.
    session_.open_journal(options_.keep_results.empty() ? profile_ : options_.keep_results);
    std::optional<Record> record = options_.again ? std::nullopt : current_record();
    if (record) {
      session_.tell(fmt::format("{} is up to date in {}", label_of(kernel_), profile_.string()));
    } else {
      record = search();
      save_winner(profile_, *record);
    }
    session_.write_evidence();
    const Filing unrepeated{"times",
                            std::to_string(std::chrono::system_clock::now().time_since_epoch().count())};
    if (!options_.times.empty()) write_times(*record, unrepeated);
    session_.close_journal({unrepeated.topic, options_.keep_results.empty() ? filing_.topic : ""});

    const auto default_ms = record->by_default ? std::optional(record->by_default->ms) : std::nullopt;
    return {record->winner.instance.config,
            record->winner.ms,
            default_ms,
            candidates_.size(),
            measurements_,
            profile_,
            record->card,
            record->sm};
  }

 private:
  [[nodiscard]] std::string search_hash() const {
    return deltatune::hash_of(
        fmt::format("{} {} {} {}", filing_.conditions, space_hash_, options_.evaluations, repeatable_));
  }

  [[nodiscard]] std::optional<Record> current_record() const {
    for (Record& record : read_winners(profile_)) {
      if (record.search_hash != search_hash() || record.objective != options_.objective ||
          record.size != kernel_.size)
        continue;
      const Instance& winner = record.winner.instance;
      const auto config = Combinations(kernel_).admit(winner.config);
      if (config && dump(winner) == dump(instance_of(kernel_, *config))) return std::move(record);
    }
    return std::nullopt;
  }

  Record search() try {
    const Subject subject = job_.follows_default() ? find_sound_default() : own_answers;
    Rules rules{.evaluations = options_.evaluations,
                .samples = options_.samples,
                .must_repeat = repeatable_,
                .follow_search = true};
    if (options_.time_limit) rules.hurry = start_ + *options_.time_limit;
    rules.on_screened = [&](const Evaluation& evaluation) {
      note(evaluation);
      if (options_.on_measured) options_.on_measured(measurements_.back());
    };
    const Standings standings = judge(session_, candidates_.field(subject, filing_), rules);
    measurements_.clear();  // The final may have found more faults.
    for (const Evaluation& evaluation : standings.evaluations)
      measurements_.push_back(measurement_of(evaluation));
    if (!standings.winner) throw explain_failures(kernel_.name, measurements_);
    return record_of(standings);
  } catch (const Untunable&) {
    session_.write_evidence();
    session_.close_journal(
        {filing_.topic});  // The remedy may be other values, which the journal does not know.
    throw;
  }

  [[nodiscard]] Measurement measurement_of(const Evaluation& evaluation) const {
    const std::string_view rejection = evaluation.fault == Fault::none ? "" : name_of(evaluation.fault);
    return {candidates_.config(evaluation.candidate), evaluation.samples, std::string(rejection),
            evaluation.detail};
  }

  /// Gives up as soon as it is plain that no candidate will do. Knobs can change a kernel's parameters, so a
  /// misfit with the arguments is that only until one has passed.
  void note(const Evaluation& evaluation) {
    measurements_.push_back(measurement_of(evaluation));
    any_passed_ = any_passed_ || evaluation.fault == Fault::none;
    if (any_passed_) return;
    if (evaluation.detail.starts_with(bad_workload))
      throw Untunable(evaluation.detail.substr(bad_workload.size()));
    if (measurements_.size() == most_failures) throw explain_failures(kernel_.name, measurements_);
  }

  /// The default, or else the first that passes of some from all over the space, which then takes its place.
  Subject find_sound_default() {
    const std::size_t tries = std::min(most_failures, candidates_.size());
    const auto index_of = [&](std::size_t attempt) { return attempt * candidates_.size() / tries; };
    for (std::size_t attempt = 0; attempt < tries; ++attempt) {
      if (attempt == 1) {
        std::vector<Prospect> rest;
        for (std::size_t later = 1; later < tries; ++later)
          rest.push_back({own_answers, candidates_.entrant(index_of(later))});
        session_.compile_ahead(std::move(rest));
      }
      const std::size_t index = index_of(attempt);
      const Report report =
          session_.run({Trial::Task::screen, own_answers, {candidates_.entrant(index)}}, filing_);
      note({index, {}, 0, report.fault, report.detail});
      if (!report.passed()) continue;
      if (attempt > 0) {
        session_.warn_once(fmt::format(
            "the default of {} is rejected as {} ({}), so candidates are held to the output with {}",
            kernel_.name, measurements_[0].rejection, measurements_[0].detail,
            candidates_.config(index).describe()));
      }
      measurements_.clear();
      candidates_.make_default(index);
      return {candidates_.entrant(0)};
    }
    throw explain_failures(kernel_.name, measurements_);
  }

  Record record_of(const Standings& standings) {
    const Winner& winner = *standings.winner;
    Record record{.card = session_.device().name,
                  .sm = session_.device().sm,
                  .size = kernel_.size,
                  .objective = options_.objective,
                  .source = job_.code.source,
                  .winner = {candidates_.instance(winner.candidate), winner.ms, winner.load.watts},
                  .decision = winner.decision,
                  .search_hash = standings.cut_short ? "" : search_hash(),
                  .candidates = candidates_.size(),
                  .measured = measurements_.size()};
    for (const auto& [name, bytes] : kernel_.constants) record.constants.push_back(name);
    if (winner.default_ms)
      record.by_default = {candidates_.instance(0), *winner.default_ms, winner.default_load.watts};
    if (const auto& second = standings.runner_up)
      record.runner_up = {candidates_.instance(second->candidate), second->ms, second->load.watts};
    for (const Measurement& each : measurements_) {
      if (!each.rejection.empty()) ++record.rejected[each.rejection];
    }
    if (const auto wrong = record.rejected.find("wrong");
        job_.follows_default() && wrong != record.rejected.end()) {
      session_.warn_once(
          fmt::format("{} of {} candidates of {} are rejected for differing from the default's output; if "
                      "they are right, give an answer or a tolerance",
                      wrong->second, record.measured, kernel_.name));
    }
    return record;
  }

  void write_times(const Record& record, const Filing& filing) {
    std::vector<std::pair<std::string, Instance>> rows{
        {"kernel/" + label_of(kernel_), record.winner.instance}};
    if (record.by_default) rows.emplace_back(rows[0].first + "/default", record.by_default->instance);
    Trial race{Trial::Task::race, own_answers};
    for (const auto& [name, instance] : rows) race.entrants.push_back(dump(instance));
    const Report report = session_.run(race, filing);
    if (!report.passed())
      throw unavailable("cannot time {}: {}", rows.at(report.culprit).first, report.detail);
    TimesFile file(options_.times, session_.device());
    for (std::size_t i = 0; i < rows.size(); ++i)
      file.set(rows[i].first, report.samples[i], rows[i].second.config.describe());
    file.write();
  }

  const Kernel& kernel_;
  const TuneOptions& options_;
  Clock::time_point start_ = Clock::now();
  bool repeatable_;
  Job job_;
  std::filesystem::path profile_;
  Candidates candidates_;
  std::string space_hash_;
  Descriptor job_file_;
  Session session_;
  Filing filing_;
  std::vector<Measurement> measurements_;
  bool any_passed_ = false;
};

}  // namespace

TuneResult tune(const Kernel& kernel, const Workload& workload, const TuneOptions& options) {
  return KernelTuner(kernel, workload, options).run();
}

}  // namespace deltatune::custom
