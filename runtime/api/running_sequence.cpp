#include "runtime/api/running_sequence.hpp"

#include <atomic>
#include <utility>

#include "runtime/support/errors.hpp"

namespace deltatune {

SequenceState& RunningSequence::intact_state() const {
  model->process.refuse_if_inherited();
  if (!intact) throw bad_input("an earlier call on this sequence failed; reset or restore it");
  return *state;
}

SequenceState& RunningSequence::state_with_output() const {
  if (intact_state().length() == 0) throw bad_input("the sequence is empty; append a token first");
  return *state;
}

void RunningSequence::check_appendable(Ids ids) const {
  const int length = intact_state().length();
  if (std::ssize(ids) > capacity - length) {
    const bool could_fit = std::ssize(ids) <= model->shape.max_positions - length;
    throw bad_input("{} tokens after {} are past the sequence's capacity of {}; {}", ids.size(), length,
                    capacity,
                    could_fit ? "give it a larger one" : "the model has too few positions, so give fewer");
  }
  model->check_prompt(ids, length);
}

void RunningSequence::check_capacity(int wanted) const {
  const int least = std::max(intact_state().length(), 1), most = model->shape.max_positions;
  if (wanted < least || wanted > most) {
    throw bad_input("a capacity of {} tokens is out of range; this sequence takes {} to {}", wanted, least,
                    most);
  }
}

void RunningSequence::change(const std::function<void()>& work) {
  model->process.refuse_if_inherited();
  static std::atomic<std::uint64_t> changes = 0;
  version = ++changes;
  dense_kv.reset();
  const bool was_intact = std::exchange(intact, false);
  try {
    work();
  } catch (const OutOfMemory&) {
    intact = was_intact;
    throw;
  }
  intact = true;
}

void RunningSequence::append(Ids ids) {
  check_appendable(ids);
  change([&] {
    state->append(ids);
    remember(ids);
  });
}

}  // namespace deltatune
