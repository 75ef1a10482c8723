#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runtime/profile/store.hpp"
#include "runtime/support/destination.hpp"
#include "runtime/support/hash.hpp"
#include "tuner/custom/candidates.hpp"
#include "tuner/custom/failures.hpp"
#include "tuner/custom/incumbents.hpp"
#include "tuner/custom/job.hpp"
#include "tuner/custom/times.hpp"

namespace deltatune::custom {
namespace {

const Subject own_answers{"null"};

std::string moment() { return std::to_string(std::chrono::system_clock::now().time_since_epoch().count()); }

KernelJob job_to_tune(const Kernel& kernel, const Workload& workload, const TuneOptions& options) {
  if (options.evaluations == 0 || options.samples < 0 || options.deadline.count() <= 0) {
    throw bad_input("{} evaluations of {} samples with a deadline of {} ms: give numbers above 0",
                    options.evaluations, options.samples, options.deadline.count());
  }
  if (options.metric &&
      (options.metric->name.empty() || !options.metric->cost || options.objective != Objective::time))
    throw bad_input("a metric needs a name and a cost function, and cannot go with the energy objective");
  check_size_names(kernel);
  KernelJob job = job_of(kernel, workload, options.device);
  job.flush_l2 = options.flush_l2;
  return job;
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

std::filesystem::path checked_profile(const Kernel& kernel, const Workload& workload, const KernelJob& job,
                                      const TuneOptions& options) {
  std::filesystem::path file =
      options.profile.empty() ? user_kernel_profile_path(kernel.name) : options.profile;
  read_winners(file);
  std::vector inputs = job.code.source.scan->files();
  inputs.push_back(kernel.file);
  if (job.reference) {
    std::ranges::copy(job.reference->code.source.scan->files(), std::back_inserter(inputs));
    inputs.push_back(workload.reference->file);
  }
  const std::filesystem::path& kept = options.keep_results;
  check_outputs({file, options.times, options.log, options.html, kept == file ? "" : kept,
                 (kept.empty() ? file : kept).string() + ".journal"},
                inputs);
  return file;
}

class KernelTuner {
 public:
  KernelTuner(const Kernel& kernel, const Workload& workload, const TuneOptions& options)
      : kernel_(kernel),
        workload_(workload),
        options_(options),
        job_(job_to_tune(kernel, workload, options)),
        profile_(checked_profile(kernel, workload, job_, options)),
        candidates_(kernel, job_.code.source),
        space_hash_(candidates_.hash()),
        job_file_(job_),
        session_([this] { return job_file_.start_worker(); }, session_options(options)) {
    const DeviceInfo& card = session_.device();
    const std::string toolchain = session_.ask(dump({{"toolchain_of", candidates_.instance(0)}}));
    // A verify function cannot be hashed, so its results are never reused by another tune.
    journal_key_.conditions =
        hash_of(fmt::format("{} {} {} {} {} {}", card.name, toolchain, options.samples,
                            options.deadline.count(), conditions_of(job_), workload.verify ? moment() : ""));
    lineage_ = hash_of(card.name + label_of(kernel) + job_.code.source.hash);
    journal_key_.topic = lineage_ + journal_key_.conditions;
  }

  TuneResult run() {
    if (options_.on_started) options_.on_started(session_.device().name);
    if (!options_.times.empty()) TimesFile(options_.times, session_.device());  // Refuse it before the work.
    session_.open_journal(
        options_.keep_results.empty() ? profile_ : options_.keep_results,
        [&](const std::string& topic) { return topic.starts_with(lineage_) && topic != journal_key_.topic; });
    incumbents_.emplace(profile_, blank_record(), job_.has_answer() || job_.reference || job_.hands_back);
    const JournalKey unrepeated{"times", moment()};
    TuneResult result;
    try {
      result = result_of(settle(unrepeated));
    } catch (...) {
      withdraw();
      throw;
    }
    result.stored_winner = incumbents_->kept_winner();
    session_.close_journal({unrepeated.topic, options_.keep_results.empty() ? journal_key_.topic : ""});
    return result;
  }

 private:
  Record settle(const JournalKey& unrepeated) {
    std::optional<Record> record = options_.again || options_.metric ? std::nullopt : current_record();
    if (record) {
      session_.tell(fmt::format("{} is up to date in {}", label_of(kernel_), profile_.string()));
    } else {
      record = search();
      incumbents_->save(*record, measurements_);
    }
    session_.write_evidence();
    if (!options_.times.empty()) write_times(*record, unrepeated);
    return *record;
  }

  /// After a failed tune, configs found wrong must not run, and an earlier tune's times must not pass for
  /// this one's. A profile that was named and does not exist offers nothing to run.
  void withdraw() {
    try {
      if (options_.profile.empty() || std::filesystem::exists(profile_))
        incumbents_->save_verdicts(measurements_);
      if (options_.times.empty()) return;
      TimesFile file(options_.times, session_.device());
      const bool had_winner = file.remove(row_name()), had_default = file.remove(row_name() + "/default");
      if (had_winner || had_default) file.write();
    } catch (const Error& error) {
      session_.warn_once(error.what());
    }
  }

  [[nodiscard]] TuneResult result_of(const Record& record) const {
    return {record.winner.instance.config,
            record.winner.ms,
            record.by_default ? std::optional(record.by_default->ms) : std::nullopt,
            candidates_.size(),
            measurements_,
            profile_,
            record.card,
            record.sm,
            journal_key_.conditions};
  }

  [[nodiscard]] std::string search_hash() const {
    return hash_of(fmt::format("{} {} {} {} {}", journal_key_.conditions, space_hash_, options_.evaluations,
                               workload_.repeatable, options_.seed));
  }

  [[nodiscard]] std::optional<Record> current_record() const {
    for (const Record& record : incumbents_->records()) {
      if (record.search_hash != search_hash() || record.size != kernel_.size) continue;
      const auto index = candidates_.find(record.winner.instance.config);
      if (index && dump(record.winner.instance) == candidates_.trial_config(*index)) return record;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string objection(const Config& config) const {
    if (incumbents_->is_disqualified(config)) return "it did not meet the answer of an earlier tune";
    return !workload_.verify || workload_.verify(job_file_.results()) ? "" : "verify refused its output";
  }

  [[nodiscard]] double cost_of(const Config& config, double ms) const {
    const double cost = options_.metric->cost(config, ms);
    if (std::isnan(cost))
      throw bad_input("the metric {} is NaN with {}", options_.metric->name, config.describe());
    return cost;
  }

  Rules rules_for(const SearchSpace& search_space) {
    Rules rules{.evaluations = std::max(options_.evaluations, search_space.starts.size()),
                .samples = options_.samples,
                .must_repeat = workload_.repeatable,
                .follow_search = true,
                .seed = options_.seed,
                .objection = [this](std::size_t index) { return objection(candidates_.config(index)); }};
    if (options_.time_limit) rules.hurry = start_ + *options_.time_limit;
    if (options_.metric)
      rules.cost = [this](std::size_t index, double ms) { return cost_of(candidates_.config(index), ms); };
    rules.on_screened = [this](const Evaluation& evaluation) {
      note(evaluation);
      if (options_.on_measured) options_.on_measured(measurements_.back());
      last_noted_ = Clock::now();
    };
    return rules;
  }

  /// Stored winners compete again, so that only a better one takes their place.
  Record search() try {
    const Subject subject = job_.follows_default() ? find_sound_default() : own_answers;
    SearchSpace search_space = candidates_.search_space(subject, journal_key_);
    std::vector<Record> outsiders;
    for (const Record& stored : incumbents_->records()) {
      const auto index = candidates_.find(stored.winner.instance.config);
      if (!index) outsiders.push_back(stored);
      if (index && std::ranges::count(search_space.starts, *index) == 0)
        search_space.starts.push_back(*index);
    }
    session_.take_times();
    last_noted_ = Clock::now();
    const Ranking ranking = judge(session_, search_space, rules_for(search_space));
    for (std::size_t i = 0; i < measurements_.size(); ++i)  // The final may have found more faults.
      measurements_[i] = measurement_of(ranking.evaluations.at(i), measurements_[i].overheads);
    if (!ranking.winner) throw explain_failures(kernel_.name, measurements_);
    Record record = record_of(ranking);
    for (const Record& outsider : outsiders) {
      if (!incumbents_->kept_winner() &&
          still_wins(outsider.winner.instance, record.winner.instance, subject))
        incumbents_->keep(outsider);
    }
    return record;
  } catch (const Untunable&) {
    session_.write_evidence();
    session_.close_journal({journal_key_.topic});
    throw;
  }

  bool still_wins(const Instance& stored, const Instance& challenger, const Subject& subject) {
    constexpr double margin = 0.01;
    if (!session_.run({Trial::Task::screen, subject, {dump(stored)}}, journal_key_).passed() ||
        !objection(stored.config).empty())
      return false;
    const Report race =
        session_.run({session_.race_task(false), subject, {dump(challenger), dump(stored)}}, journal_key_);
    if (!race.passed()) return false;
    if (!options_.metric) return compare_rounds(race.costs()[1], race.costs()[0]).is_faster(margin);
    const auto knob_names = [](const Config& config) {
      std::set<std::string> names;
      for (const auto& [name, value] : config.values) names.insert(name);
      return names;
    };
    return knob_names(stored.config) == knob_names(challenger.config) &&
           cost_of(stored.config, median(race.samples[1])) <
               cost_of(challenger.config, median(race.samples[0]));
  }

  [[nodiscard]] Measurement measurement_of(const Evaluation& evaluation, const Overheads& overheads) const {
    const std::string_view rejection = evaluation.fault == Fault::none ? "" : name_of(evaluation.fault);
    return {candidates_.config(evaluation.candidate), evaluation.samples, std::string(rejection),
            evaluation.detail, overheads};
  }

  Overheads take_overheads() {
    const auto ms = [](Clock::duration time) {
      return std::chrono::duration<double, std::milli>(time).count();
    };
    const auto [compile, check, timing, whole] = session_.take_times();
    if (whole == Clock::duration()) return {};
    return {ms(compile), ms(check), ms(timing), ms(Clock::now() - last_noted_ - whole),
            ms(whole - compile - check - timing)};
  }

  /// Records an evaluation, and gives up once it is clear that no candidate can pass. Knobs can change a
  /// kernel's parameters, so an argument mismatch is fatal only while no candidate has passed.
  void note(const Evaluation& evaluation) {
    measurements_.push_back(measurement_of(evaluation, take_overheads()));
    any_passed_ = any_passed_ || evaluation.fault == Fault::none;
    if (any_passed_) return;
    if (evaluation.detail.starts_with(bad_workload))
      throw Untunable(evaluation.detail.substr(bad_workload.size()));
    if (measurements_.size() == most_failures) throw explain_failures(kernel_.name, measurements_);
  }

  /// Finds the baseline config: the default, or else the first to pass of a sample spread over the search
  /// space, which then becomes the default.
  Subject find_sound_default() {
    const std::size_t tries = std::min(most_failures, candidates_.size());
    const auto index_of = [&](std::size_t attempt) { return attempt * candidates_.size() / tries; };
    for (std::size_t attempt = 0; attempt < tries; ++attempt) {
      if (attempt == 1) {
        std::vector<Lookahead> rest;
        for (std::size_t later = 1; later < tries; ++later)
          rest.push_back({own_answers, candidates_.trial_config(index_of(later))});
        session_.compile_ahead(std::move(rest));
      }
      const std::size_t index = index_of(attempt);
      Report report =
          session_.run({Trial::Task::screen, own_answers, {candidates_.trial_config(index)}}, journal_key_);
      if (std::string text = objection(candidates_.config(index)); report.passed() && !text.empty())
        report = {Fault::wrong, 0, std::move(text)};
      note({index, {}, 0, report.fault, report.detail});
      if (!report.passed()) continue;
      if (attempt > 0) {
        session_.warn_once(fmt::format(
            "the default of {} is rejected as {} ({}), so candidates are held to the output with {}",
            kernel_.name, measurements_[0].rejection, measurements_[0].detail,
            candidates_.config(index).describe()));
      }
      incumbents_->note(std::exchange(measurements_, {}));
      candidates_.make_default(index);
      return {candidates_.trial_config(0)};
    }
    throw explain_failures(kernel_.name, measurements_);
  }

  /// A record with the fields that are known before the search.
  [[nodiscard]] Record blank_record() const {
    std::vector<Parameter> arguments(job_.operands.size());
    std::ranges::transform(job_.operands, arguments.begin(),
                           [](const auto& each) { return each.parameter(); });
    return {.card = session_.device().name,
            .sm = session_.device().sm,
            .size = kernel_.size,
            .size_names = kernel_.size_names,
            .size_arguments = size_arguments_of(kernel_, job_.code.source, arguments),
            .objective = options_.objective,
            .metric = options_.metric ? options_.metric->name : "",
            .source = job_.code.source,
            .candidates = candidates_.size()};
  }

  Record record_of(const Ranking& ranking) {
    const Winner& winner = *ranking.winner;
    Record record = blank_record();
    record.winner = {candidates_.instance(winner.candidate), winner.ms, winner.load.watts};
    record.decision = winner.decision;
    record.search_hash = ranking.cut_short ? "" : search_hash();
    record.measured = measurements_.size();
    for (const auto& [name, bytes] : kernel_.constants) record.constants.push_back(name);
    if (winner.default_ms)
      record.by_default = {candidates_.instance(0), *winner.default_ms, winner.default_load.watts};
    if (const auto& second = ranking.runner_up)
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

  [[nodiscard]] std::string row_name() const { return "kernel/" + label_of(kernel_); }

  void write_times(const Record& record, const JournalKey& journal_key) {
    std::vector<std::pair<std::string, Instance>> rows{{row_name(), record.winner.instance}};
    if (record.by_default) rows.emplace_back(rows[0].first + "/default", record.by_default->instance);
    Trial race{Trial::Task::race, own_answers};
    for (const auto& [name, instance] : rows) race.trial_configs.push_back(dump(instance));
    const Report report = session_.run(race, journal_key);
    if (!report.passed())
      throw unavailable("cannot time {}: {}", rows.at(report.culprit).first, report.detail);
    TimesFile file(options_.times, session_.device());
    file.remove(row_name() + "/default");  // It may have been rejected since.
    for (std::size_t i = 0; i < rows.size(); ++i)
      file.set(rows[i].first, report.samples[i], rows[i].second.config.describe());
    file.write();
  }

  const Kernel& kernel_;
  const Workload& workload_;
  const TuneOptions& options_;
  Clock::time_point start_ = Clock::now(), last_noted_ = start_;
  KernelJob job_;
  std::filesystem::path profile_;
  Candidates candidates_;
  std::string space_hash_;
  JobFile job_file_;
  Session session_;
  std::string lineage_;  ///< Begins the topic of each tune of this source and size on this card.
  JournalKey journal_key_;
  std::optional<Incumbents> incumbents_;
  std::vector<Measurement> measurements_;
  bool any_passed_ = false;
};

}  // namespace

TuneResult tune(const Kernel& kernel, const Workload& workload, const TuneOptions& options) {
  return KernelTuner(kernel, workload, options).run();
}

std::vector<TuneResult> tune(const Kernel& kernel, const std::vector<Size>& sizes,
                             const std::function<Workload(const Size&)>& workload_at,
                             const TuneOptions& options) {
  if (sizes.empty()) throw bad_input("kernel {} was given no size to be tuned at", kernel.name);
  std::vector<TuneResult> results;
  for (const Size& size : sizes) {
    Kernel sized = kernel;
    sized.size = size;
    TuneOptions own = options;
    for (std::filesystem::path* file : {&own.log, &own.html}) {
      if (!file->empty())
        file->replace_extension(fmt::format(".{}{}", fmt::join(size, "x"), file->extension().string()));
    }
    results.push_back(tune(sized, workload_at(size), own));
  }
  return results;
}

}  // namespace deltatune::custom
