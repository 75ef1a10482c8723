#include "runtime/engine/device_sequence.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

Error not_finite_on(const Target& target) {
  if (target.half_type() == DataType::f16) {
    return unavailable(
        "the logits are not finite: this model and prompt overflow the F16 that sm_{} computes in; use a "
        "card from sm_80 on, or --device cpu",
        target.sm);
  }
  return bad_input("the logits are not finite; check the checkpoint's weights for NaN and infinity");
}

/// Turns a job's reading into the caller's. False if a value is not finite.
bool complete(std::vector<float>& values, Reading reading, int position, int tokens) {
  if (reading == Reading::mean_hidden) {
    for (float& value : values) value /= static_cast<float>(tokens);
  }
  const bool lacks_first = reading == Reading::scores && position == 0;
  if (lacks_first) values.front() = std::numeric_limits<float>::quiet_NaN();
  return std::all_of(values.begin() + (lacks_first ? 1 : 0), values.end(),
                     [](float value) { return std::isfinite(value); });
}

}  // namespace

std::unique_ptr<DeviceSequence> DeviceSequence::start(Runner& runner, int capacity, void* stream) {
  const Turns::Turn device = runner.turns().take(stream);
  runner.workspace().make_room(capacity);
  auto sequence = std::make_unique<DeviceSequence>(
      runner, StateMemory(runner.pool(), runner.shape(), capacity), capacity, stream);
  device->synchronize();
  return sequence;
}

DeviceSequence::DeviceSequence(Runner& runner, StateMemory memory, int capacity, void* stream)
    : runner_(runner), memory_(std::move(memory)), capacity_(capacity), stream_(stream) {}

std::vector<float> DeviceSequence::run(Ids ids, std::optional<Reading> reading) {
  const Turns::Turn device = turn();
  Job job{&memory_, length_, ids};
  runner_.run({&job, 1}, reading);
  finish(job, reading);
  return std::move(job.reading);
}

std::vector<std::exception_ptr> DeviceSequence::append_all(std::span<const Addition> additions) {
  const auto sequence = [&](std::size_t i) -> DeviceSequence& {
    return static_cast<DeviceSequence&>(*additions[i].sequence);
  };
  std::vector<Job> jobs;
  for (std::size_t i = 0; i < additions.size(); ++i)
    jobs.push_back({&sequence(i).memory_, sequence(i).length_, additions[i].ids});

  const Turns::Turn device = sequence(0).turn();
  sequence(0).runner_.run(jobs);
  std::vector<std::exception_ptr> failures(jobs.size());
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    try {
      sequence(i).finish(jobs[i], {});
    } catch (const Error&) {
      failures[i] = std::current_exception();
    }
  }
  return failures;
}

void DeviceSequence::finish(Job& job, std::optional<Reading> reading) {
  if (job.best_token && (!reading || complete(job.reading, *reading, length_, job.position - length_))) {
    best_token_ = *job.best_token;
    length_ = job.position;
    return;
  }
  memory_.clear_cache_from(length_);
  runner_.device().synchronize();
  throw not_finite_on(runner_.device().info().target);
}

std::vector<std::vector<float>> DeviceSequence::read(std::span<const Ids> continuations,
                                                     Reading reading) const {
  std::vector<std::vector<float>> readings(continuations.size());
  {
    const Turns::Turn device = turn();
    if (memory_.shared_tokens() > 0) move_cache(0, length_, capacity_);
    std::vector<Job> jobs;
    for (const Ids ids : continuations) {
      const bool fits_a_slice = std::ssize(ids) <= runner_.workspace().slice();
      jobs.push_back({&memory_, length_, fits_a_slice ? ids : Ids(), true});
    }
    runner_.run(jobs, reading);
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      readings[i] = std::move(jobs[i].reading);
      if (!readings[i].empty() && !complete(readings[i], reading, length_, jobs[i].position - length_))
        throw not_finite_on(device->info().target);
    }
  }
  // The rest need a state between their slices.
  for (std::size_t i = 0; i < readings.size(); ++i) {
    const Ids ids = continuations[i];
    if (readings[i].empty()) readings[i] = forked(length_ + static_cast<int>(ids.size()))->run(ids, reading);
  }
  return readings;
}

std::vector<float> DeviceSequence::logits() const {
  return download_floats(turns(), logits_on_device(), memory_.sizes().logits);
}

std::vector<float> DeviceSequence::hidden() const {
  return download_floats(turns(), memory_.step(0, length_).hidden, memory_.sizes().hidden);
}

void DeviceSequence::reset() {
  const Turns::Turn device = turn();
  make_cache_rewritable();
  memory_.forget();
  device->synchronize();
  length_ = 0;
}

std::unique_ptr<DeviceSequence> DeviceSequence::forked(int capacity) const {
  const Turns::Turn device = turn();
  runner_.workspace().make_room(capacity - memory_.tokens_to_share(length_));
  auto twin =
      std::make_unique<DeviceSequence>(runner_, StateMemory(memory_, length_, capacity), capacity, stream_);
  twin->length_ = length_;
  twin->best_token_ = best_token_;
  device->synchronize();
  return twin;
}

void DeviceSequence::set_capacity(int capacity) {
  const Turns::Turn device = turn();
  move_cache(memory_.shared_tokens(), length_, capacity);
  capacity_ = capacity;
}

Snapshot DeviceSequence::snapshot() const { return download_state(turns(), memory_, length_, half_type()); }

void DeviceSequence::restore(const Snapshot& snapshot) {
  // Converting comes first, so that a refusal changes nothing.
  if (snapshot.kv_type != half_type()) return restore(converted(snapshot, half_type()));
  {
    const Turns::Turn device = turn();
    make_cache_rewritable();
  }
  upload_state(turns(), memory_, snapshot);
  length_ = snapshot.length;
  if (length_ == 0) return;
  const auto logits = snapshot.logits.begin();
  best_token_ = static_cast<Token>(std::max_element(logits, logits + runner_.token_count()) - logits);
}

StateAddresses DeviceSequence::addresses() const {
  const Turns::Turn device = turn();
  if (memory_.shared_tokens() > 0) move_cache(0, length_, capacity_);
  const kernels::Step at = memory_.step(0, length_);
  return {at.recurrent, at.history, at.cache.data, half_type(), at.cache.rows};
}

void DeviceSequence::move_cache(int first, int length, int capacity) const {
  runner_.workspace().make_room(capacity - first);
  memory_.move_cache(first, length, capacity);
}

void DeviceSequence::make_cache_rewritable() {
  if (memory_.is_entangled()) move_cache(0, 0, capacity_);
}

}  // namespace deltatune
