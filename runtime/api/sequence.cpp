#include "deltatune/sequence.hpp"

#include <limits>

#include "runtime/api/loaded_model.hpp"
#include "runtime/api/sampler.hpp"
#include "runtime/reference/log_probability.hpp"
#include "runtime/state/state_file.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/mapped_file.hpp"

namespace deltatune {
namespace {

const SequenceState& intact_state(const RunningSequence& sequence) {
  if (!sequence.intact) throw bad_input("an earlier call on this sequence failed; reset or restore it");
  return *sequence.state;
}

const SequenceState& state_with_output(const RunningSequence& sequence) {
  if (intact_state(sequence).length() == 0) throw bad_input("the sequence is empty; append a token first");
  return *sequence.state;
}

void check_appendable(const RunningSequence& sequence, const std::vector<Token>& tokens) {
  const int length = intact_state(sequence).length();
  if (tokens.empty()) throw bad_input("the prompt is empty; give at least one token");
  if (std::ssize(tokens) > sequence.capacity - length) {
    throw bad_input("{} tokens after {} are past the sequence's capacity of {}; start it with a larger one",
                    tokens.size(), length, sequence.capacity);
  }
  sequence.model->check_ids(tokens);
}

/// If `work` throws, nobody knows how far it got.
void change(RunningSequence& sequence, const std::function<void(SequenceState&)>& work) {
  sequence.intact = false;
  work(*sequence.state);
  sequence.intact = true;
}

ArrayView array_view(const void* data, DataType type, const std::vector<std::size_t>& extents) {
  const ElementType half = type == DataType::bf16 ? ElementType::bf16 : ElementType::f16;
  return {data, type == DataType::f32 ? ElementType::f32 : half, {extents.begin(), extents.end()}};
}

}  // namespace

Sequence::Sequence(std::unique_ptr<RunningSequence> running) : running_(std::move(running)) {}
Sequence::Sequence(Sequence&& other) noexcept = default;
Sequence& Sequence::operator=(Sequence&& other) noexcept = default;
Sequence::~Sequence() = default;

int Sequence::length() const { return running_->state->length(); }
int Sequence::capacity() const { return running_->capacity; }
std::vector<float> Sequence::logits() const { return state_with_output(*running_).logits(); }
std::vector<float> Sequence::hidden() const { return state_with_output(*running_).hidden(); }

void Sequence::append(const std::vector<Token>& tokens) {
  check_appendable(*running_, tokens);
  change(*running_, [&](SequenceState& state) { state.append(tokens); });
}

std::vector<float> Sequence::score(const std::vector<Token>& tokens) {
  check_appendable(*running_, tokens);
  std::vector<float> scores{length() == 0 ? std::numeric_limits<float>::quiet_NaN()
                                          : log_probability(logits(), tokens.front())};
  change(*running_, [&](SequenceState& state) {
    const std::vector<float> rest = state.score(tokens);
    scores.insert(scores.end(), rest.begin(), rest.end());
  });
  return scores;
}

Token Sequence::next_token(const Sampling& sampling) const {
  check_sampling(sampling);
  const SequenceState& state = state_with_output(*running_);
  if (sampling.temperature == 0 || sampling.top_k == 1) return state.best_token();
  const std::vector<float> row = state.logits();
  return sample(std::span(row).first(running_->model->token_count), sampling, state.length());
}

std::vector<Token> Sequence::generate(int max_tokens, const Sampling& sampling, const OnToken& on_token) {
  if (max_tokens < 0) throw bad_input("cannot generate {} tokens; give 0 or more", max_tokens);
  check_sampling(sampling);
  const LoadedModel& model = *running_->model;
  std::optional<TextStream> stream;
  if (model.tokenizer) stream.emplace(*model.tokenizer);

  std::vector<Token> tokens;
  for (bool more = max_tokens > 0; more;) {
    const Token token = tokens.emplace_back(next_token(sampling));
    const bool fits = length() < capacity();
    const bool ends = model.is_end_token(token);
    more = fits && !ends && std::ssize(tokens) < max_tokens;

    std::string text = stream && !ends ? stream->push(token) : "";
    if (stream && !more) text += stream->finish();
    if (on_token && !on_token(token, text)) more = false;
    if (fits) append({token});
  }
  return tokens;
}

void Sequence::reset() {
  change(*running_, [](SequenceState& state) { state.reset(); });
}

Sequence Sequence::fork() const {
  return Sequence(std::make_unique<RunningSequence>(
      RunningSequence{running_->model, intact_state(*running_).fork(), running_->capacity}));
}

void Sequence::save(const std::filesystem::path& file) const {
  write_state(file, intact_state(*running_).snapshot(), running_->model->shape, running_->model->fingerprint);
}

void Sequence::restore(const std::filesystem::path& file) {
  const LoadedModel& model = *running_->model;
  const Snapshot snapshot =
      parse_state(MappedFile(file).bytes(), file.string(), model.shape, model.fingerprint);
  if (snapshot.length > capacity()) {
    throw bad_input(
        "{} holds {} tokens, which is past the sequence's capacity of {}; start it with a larger one",
        file.string(), snapshot.length, capacity());
  }
  change(*running_, [&](SequenceState& state) { state.restore(snapshot); });
}

StateView Sequence::view() const {
  const StateAddresses at = intact_state(*running_).addresses();
  const StateExtents extents(running_->model->shape, at.kv_rows);
  return {array_view(at.recurrent, DataType::f32, extents.recurrent),
          array_view(at.history, DataType::f32, extents.history), array_view(at.kv, at.kv_type, extents.kv)};
}

int saved_length(const std::filesystem::path& file) {
  return parse_state_length(MappedFile(file).bytes(), file.string());
}

}  // namespace deltatune
