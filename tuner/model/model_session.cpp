#include "tuner/model/model_session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "runtime/profile/store.hpp"
#include "runtime/support/destination.hpp"
#include "runtime/support/hash.hpp"

namespace deltatune {
namespace {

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

std::size_t TuningTask::find(const Choice& choice) const {
  return std::ranges::find(candidates, choice, &Candidate::choice) - candidates.begin();
}

ModelSession::ModelSession(const OpenHarness& open_harness, const TuneOptions& options)
    : Session(fork_worker(open_harness), options),
      shape_(options.shape),
      precision_(precision_of(device().target, options.settings)),
      only_(fmt::format("{}", fmt::join(options.only, ","))),
      profile_path_(options.out.empty() ? user_profile_path(card_of(device()), objective()) : options.out) {
  for (const Dimension& each : speed_dimensions) {
    if (each.is_in(shape_)) dimensions_ += fmt::format("{},", shape_.*each.value);
  }
  if (options.out.empty()) set_aside_if_broken(profile_path_, options.warn);
  // Refuse an unusable profile before creating a journal beside it.
  profile_to_extend(profile_path_, card_of(device()), objective());
  check_outputs({profile_path_});
  open_journal(profile_path_);
}

TuningTask ModelSession::make_tuning_task(const Key& key) {
  TuningTask tuning_task{key, candidates_in(ask(ask_for_candidates(key)))};
  std::string text = fmt::format("{}\n{}\n{}\n{}\n", label_of(card_of(device())), device().compiler,
                                 device().cublas, dimensions_);
  for (const auto& [choice, source_hash] : tuning_task.candidates) {
    text += fmt::format("{} {} {}\n", describe(choice), choice.algorithm, source_hash);
  }
  if (objective() != Objective::time) text += name_of(objective());
  tuning_task.search_hash = search_hashes_[key] = hash_of(text);
  return tuning_task;
}

void ModelSession::precompile_tasks(const std::map<Key, TuningTask>& tuning_tasks,
                                    const std::vector<Key>& operations, const std::vector<Key>& schedules) {
  std::vector<Lookahead> lookaheads;
  const auto add = [&](const Key& key) {
    const Subject subject = as_subject({key});
    for (const Candidate& candidate : tuning_tasks.at(key).candidates) {
      lookaheads.push_back({subject, as_trial_config({{key, candidate.choice}})});
    }
  };
  std::ranges::for_each(operations, add);
  lookaheads.push_back({as_subject(ModelSubject::pass({1})), as_trial_config({})});
  std::ranges::for_each(schedules, add);
  compile_ahead(std::move(lookaheads));
}

JournalKey ModelSession::journal_key_of(const ModelSubject& subject) const {
  if (!subject.whole_model && !subject.in_layer)
    return {topic_of(subject.key), search_hashes_.at(subject.key)};
  std::string conditions = fmt::format("{} {}", shape_.layers.size(), shape_.vocabulary);
  if (precision_.kv_bits == 8) conditions += " kv8";
  for (const auto& [key, search_hash] : search_hashes_) conditions += search_hash;
  return {topic_of(subject.key), conditions};
}

void ModelSession::close_keys(const std::vector<Key>& finished, const std::vector<Key>& unfinished) {
  std::set<std::string> topics;
  const auto topics_of = [&](const Key& key) {
    return std::array{topic_of(key), topic_of(ModelSubject::pass(pass_of(key)).key)};
  };
  for (const Key& key : finished) {
    for (const std::string& topic : topics_of(key)) topics.insert(topic);
  }
  for (const Key& key : unfinished) {
    for (const std::string& topic : topics_of(key)) topics.erase(topic);
  }
  close_journal(topics);
}

std::string ModelSession::topic_of(const Key& key) const {
  return fmt::format("{}/{}+{}{}", hash_of(dimensions_), key.tokens, key.context, only_);
}

}  // namespace deltatune
