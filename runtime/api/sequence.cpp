#include "deltatune/sequence.hpp"

#include <tuple>
#include <utility>

#include "runtime/api/completer.hpp"
#include "runtime/state/state_file.hpp"
#include "runtime/support/destination.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/mapped_file.hpp"

namespace deltatune {
namespace {

/// A call of `complete` on this thread. Its callback may move the Sequence or destroy it.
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

Sequence::~Sequence() {
  Generation::forget(running_.get());
  // In a forked child, the pool's locks may be held for good.
  if (running_ && running_->model->process.is_inherited()) std::ignore = running_.release();
}

Sequence& Sequence::operator=(Sequence&& other) noexcept {
  const Sequence replaced(std::exchange(running_, std::move(other.running_)));
  return *this;
}

int Sequence::length() const { return running_->state->length(); }
int Sequence::capacity() const { return running_->capacity; }
bool Sequence::intact() const { return running_->intact; }
std::vector<float> Sequence::logits() const { return running_->state_with_output().logits(); }
std::vector<float> Sequence::hidden() const { return running_->state_with_output().hidden(); }

void Sequence::set_capacity(int capacity) {
  running_->check_capacity(capacity);
  if (capacity == running_->capacity) return;
  running_->change([&] { running_->state->set_capacity(capacity); });
  running_->capacity = capacity;
}

void Sequence::append(const std::vector<Token>& tokens) { running_->append(tokens); }

std::vector<float> Sequence::score(const std::vector<Token>& tokens) {
  running_->check_appendable(tokens);
  std::vector<float> scores;
  running_->change([&] {
    scores = running_->state->score(tokens);
    running_->remember(tokens);
  });
  return scores;
}

Token Sequence::next_token(const Sampling& sampling) const {
  const LoadedModel& model = *running_->model;
  const Sampler sampler({.sampling = sampling}, {}, model.vocab.token_count);
  return running_->state_with_output().forward({}, &sampler).sampled.token;
}

std::vector<Token> Sequence::generate(int max_tokens, const Sampling& sampling, const OnToken& on_token) {
  const auto pass_on = [&](const GeneratedToken& next) {
    return !on_token || on_token(next.token, next.text);
  };
  return complete({.max_tokens = max_tokens, .decoding = {.sampling = sampling}, .on_token = pass_on}).tokens;
}

Completion Sequence::complete(const CompletionOptions& options) {
  Generation call(*running_);
  RunningSequence& sequence = *running_;
  Completer completer(sequence, options);
  for (bool wanted = true; wanted && !completer.ended();) {
    const GeneratedToken next = completer.draw(sequence);
    wanted = !options.on_token || options.on_token(next);
    if (call.sequence_is_gone()) break;
    completer.append_sampled(sequence);
  }
  return completer.completion();
}

void Sequence::reset() {
  running_->change([&] { running_->state->reset(); });
  running_->tokens.clear();
}

Sequence Sequence::fork() const { return fork_with_capacity(capacity()); }

Sequence Sequence::fork_with_capacity(int capacity) const {
  running_->check_capacity(capacity);
  return Sequence(std::make_unique<RunningSequence>(
      RunningSequence{running_->model, running_->state->fork(capacity), capacity, running_->tokens}));
}

void Sequence::save(const std::filesystem::path& file) const {
  const LoadedModel& model = *running_->model;
  check_outputs({file}, model.input_files);
  write_state(file, {running_->intact_state().snapshot(), running_->tokens}, model.shape, *model.fingerprint);
}

void Sequence::restore(const std::filesystem::path& file) {
  const LoadedModel& model = *running_->model;
  SavedState saved = read_state(file, model.shape, *model.fingerprint);
  if (saved.snapshot.length > capacity()) {
    throw bad_input("{} holds {} tokens, which is past the sequence's capacity of {}; give it a larger one",
                    file.string(), saved.snapshot.length, capacity());
  }
  running_->change([&] { running_->state->restore(saved.snapshot); });
  running_->tokens = std::move(saved.tokens);
}

StateView Sequence::view() const {
  const SequenceState& state = running_->intact_state();
  state.settle();
  if (!running_->dense_kv) running_->dense_kv = gather_kv(state, capacity());
  const StateExtents extents(running_->model->shape, capacity());
  return {array_view(state.state().recurrent, DataType::f32, extents.recurrent),
          array_view(state.state().convolution, DataType::f32, extents.history),
          array_view(running_->dense_kv.get(), state.pool().layout().kv_type, extents.kv)};
}

int saved_length(const std::filesystem::path& file) {
  return parse_state_length(MappedFile(file).bytes(), file.string());
}

}  // namespace deltatune
