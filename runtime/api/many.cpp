// The calls that take many sequences, candidates or texts.
#include <set>

#include "runtime/api/running_sequence.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// Says which of many an error is about, as in "texts[2]: ...".
template <class Work>
void about_item(const char* list, std::size_t index, const Work& work) try {
  work();
} catch (const Error& error) {
  throw Error(error.kind(), fmt::format("{}[{}]: {}", list, index, error.what()));
}

std::vector<Ids> checked_prompts(const LoadedModel& model, const std::vector<std::vector<Token>>& prompts,
                                 const char* list, int length) {
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    about_item(list, i, [&] { model.check_prompt(prompts[i], length); });
  }
  return {prompts.begin(), prompts.end()};
}

/// Each sequence takes its own outcome, and then the first failure is thrown.
void append_checked(Backend& backend, const std::vector<RunningSequence*>& sequences,
                    std::vector<BatchEntry>& batch) {
  try {
    backend.forward(batch);
  } catch (...) {
    for (BatchEntry& entry : batch) entry.failure = std::current_exception();
  }
  std::exception_ptr first_failure;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    const auto take_outcome = [&] {
      if (batch[i].failure) std::rethrow_exception(batch[i].failure);
      sequences[i]->remember(batch[i].ids);
    };
    try {
      about_item("sequences", i, [&] { sequences[i]->change(take_outcome); });
    } catch (...) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace

void Model::append_each(const std::vector<Sequence*>& sequences,
                        const std::vector<std::vector<Token>>& tokens) const {
  if (sequences.size() != tokens.size()) {
    throw bad_input("there are {} sequences and {} lists of tokens; give one list for each", sequences.size(),
                    tokens.size());
  }
  std::vector<RunningSequence*> running;
  std::vector<BatchEntry> batch;
  std::set<const Sequence*> seen;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    about_item("sequences", i, [&] {
      if (sequences[i] == nullptr || !sequences[i]->running_) throw bad_input("it is null or was moved from");
      if (!seen.insert(sequences[i]).second)
        throw bad_input("it is given twice; join its tokens in one list");
      RunningSequence& sequence = *running.emplace_back(sequences[i]->running_.get());
      if (sequence.model != loaded_) throw bad_input("another model started it");
      sequence.check_appendable(tokens[i]);
      batch.push_back({sequence.state.get(), tokens[i]});
    });
  }
  append_checked(*loaded_->backend, running, batch);
}

std::vector<std::vector<float>> Model::embed(const std::vector<std::vector<Token>>& texts,
                                             Pooling pooling) const {
  if (pooling != Pooling::last_token && pooling != Pooling::mean) {
    throw bad_input("there is no pooling {}; give 0 for the last token, or 1 for the mean",
                    static_cast<int>(pooling));
  }
  const std::vector<Ids> prompts = checked_prompts(*loaded_, texts, "texts", 0);
  if (prompts.empty()) return {};
  Backend& backend = *loaded_->backend;
  return backend.read(*backend.start(0, nullptr), prompts,
                      pooling == Pooling::mean ? Reading::mean_hidden : Reading::last_hidden);
}

std::vector<std::vector<float>> Sequence::score_candidates(
    const std::vector<std::vector<Token>>& candidates) const {
  SequenceState& prefix = running_->intact_state();
  const std::vector<Ids> prompts =
      checked_prompts(*running_->model, candidates, "candidates", prefix.length());
  if (prompts.empty()) return {};
  return running_->model->backend->read(prefix, prompts, Reading::scores);
}

}  // namespace deltatune
