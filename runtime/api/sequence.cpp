#include "deltatune/sequence.hpp"

#include <limits>
#include <utility>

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
    const bool could_fit = std::ssize(tokens) <= sequence.model->shape.max_positions - length;
    throw bad_input(
        "{} tokens after {} are past the sequence's capacity of {}; {}", tokens.size(), length,
        sequence.capacity,
        could_fit ? "start it with a larger one" : "the model has too few positions, so give fewer");
  }
  sequence.model->check_ids(tokens);
}

/// If `work` throws, nobody knows how far it got.
void change(RunningSequence& sequence, const std::function<void(SequenceState&)>& work) {
  sequence.intact = false;
  work(*sequence.state);
  sequence.intact = true;
}

void append_to(RunningSequence& sequence, const std::vector<Token>& tokens) {
  check_appendable(sequence, tokens);
  change(sequence, [&](SequenceState& state) { state.append(tokens); });
}

Token choose_token(const RunningSequence& sequence, const Sampling& sampling) {
  const SequenceState& state = state_with_output(sequence);
  if (sampling.temperature == 0 || sampling.top_k == 1) return state.best_token();
  const std::vector<float> row = state.logits();
  return sample(std::span(row).first(sequence.model->token_count), sampling, state.length());
}

/// A call of `generate` on this thread. Its callback may move the Sequence or destroy it.
class Generation {
 public:
  explicit Generation(const RunningSequence& sequence)
      : sequence_(&sequence), outer_(std::exchange(innermost, this)) {}
  ~Generation() { innermost = outer_; }
  Generation(const Generation&) = delete;
  Generation& operator=(const Generation&) = delete;

  [[nodiscard]] bool sequence_is_gone() const { return sequence_ == nullptr; }

  static void forget(const RunningSequence* gone) {
    for (Generation* call = innermost; call != nullptr; call = call->outer_) {
      if (call->sequence_ == gone) call->sequence_ = nullptr;
    }
  }

 private:
  static inline thread_local Generation* innermost = nullptr;
  const RunningSequence* sequence_;
  Generation* outer_;
};

ArrayView array_view(const void* data, DataType type, const std::vector<std::size_t>& extents) {
  const ElementType half = type == DataType::bf16 ? ElementType::bf16 : ElementType::f16;
  return {data, type == DataType::f32 ? ElementType::f32 : half, {extents.begin(), extents.end()}};
}

}  // namespace

Sequence::Sequence(std::unique_ptr<RunningSequence> running) : running_(std::move(running)) {}
Sequence::Sequence(Sequence&& other) noexcept = default;
Sequence::~Sequence() { Generation::forget(running_.get()); }

Sequence& Sequence::operator=(Sequence&& other) noexcept {
  const Sequence replaced(std::exchange(running_, std::move(other.running_)));
  return *this;
}

int Sequence::length() const { return running_->state->length(); }
int Sequence::capacity() const { return running_->capacity; }
std::vector<float> Sequence::logits() const { return state_with_output(*running_).logits(); }
std::vector<float> Sequence::hidden() const { return state_with_output(*running_).hidden(); }

void Sequence::append(const std::vector<Token>& tokens) { append_to(*running_, tokens); }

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
  return choose_token(*running_, sampling);
}

std::vector<Token> Sequence::generate(int max_tokens, const Sampling& sampling, const OnToken& on_token) {
  if (max_tokens < 0) throw bad_input("cannot generate {} tokens; give 0 or more", max_tokens);
  check_sampling(sampling);
  Generation call(*running_);
  RunningSequence& sequence = *running_;
  const std::shared_ptr<const LoadedModel> model = sequence.model;
  std::optional<TextStream> stream;
  if (model->tokenizer) stream.emplace(*model->tokenizer);

  std::vector<Token> tokens;
  for (bool more = max_tokens > 0; more;) {
    const Token token = tokens.emplace_back(choose_token(sequence, sampling));
    const bool fits = sequence.state->length() < sequence.capacity;
    const bool ends = model->is_end_token(token);
    more = fits && !ends && std::ssize(tokens) < max_tokens;

    std::string text = stream && !ends ? stream->push(token) : "";
    if (stream && !more) text += stream->finish();
    if (on_token && !on_token(token, text)) more = false;
    if (call.sequence_is_gone()) break;
    if (fits) append_to(sequence, {token});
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
