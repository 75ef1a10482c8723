#pragma once

#include <atomic>
#include <functional>
#include <stdexcept>

#include "runtime/backend/backend.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

/// A model that costs nothing to run. Its best token is a hash of all the tokens so far, so one that is lost,
/// repeated or another sequence's shows. Its memory holds `room` tokens of capacity.
class FakeBackend final : public Backend {
 public:
  static constexpr int token_count = 97;
  static constexpr Token poison = 1000;  ///< Appending it fails.
  static constexpr std::uint64_t seed_that_fails = 13;

  class State final : public SequenceState {
   public:
    State(FakeBackend& owner, int capacity) : owner_(owner), capacity_(capacity) {
      owner_.taken += capacity_;
    }
    State(const State&) = delete;
    ~State() override { owner_.taken -= capacity_; }

    void append(Ids ids) override {
      if (length_ + std::ssize(ids) > capacity_) throw std::logic_error("past the capacity");
      for (const Token id : ids) {
        if (id == poison) throw bad_input("the logits are not finite");
        hash_ = hash_ * 1000003 + id + ++length_;
      }
    }

    [[nodiscard]] int length() const override { return length_; }
    [[nodiscard]] Token best_token() const override { return static_cast<Token>(hash_ % token_count); }
    [[nodiscard]] std::vector<float> logits() const override {
      std::vector<float> row(token_count);
      row[best_token()] = 3;
      return row;
    }

    std::vector<float> score(Ids /*ids*/) override { unused(); }
    [[nodiscard]] std::vector<float> hidden() const override { unused(); }
    void reset() override { unused(); }
    [[nodiscard]] std::unique_ptr<SequenceState> fork(int /*capacity*/) const override { unused(); }
    void set_capacity(int /*capacity*/) override { unused(); }
    [[nodiscard]] Snapshot snapshot() const override { unused(); }
    void restore(const Snapshot& /*snapshot*/) override { unused(); }
    [[nodiscard]] StateAddresses addresses() const override { unused(); }

   private:
    FakeBackend& owner_;
    int capacity_, length_ = 0;
    std::uint32_t hash_ = 0;
  };

  std::unique_ptr<SequenceState> start(int capacity, void* /*stream*/) override {
    if (capacity > room - taken) throw OutOfMemory("the card is full");
    return std::make_unique<State>(*this, capacity);
  }

  std::vector<std::exception_ptr> append(std::span<const Addition> additions) override {
    if (before_append) before_append(additions);
    std::vector<std::exception_ptr> failures;
    for (const auto& [sequence, ids] : additions) {
      try {
        if (lacks_memory && lacks_memory(ids)) throw OutOfMemory("the card is full");
        sequence->append(ids);
        failures.emplace_back();
      } catch (...) {
        failures.push_back(std::current_exception());
      }
    }
    return failures;
  }

  std::vector<Drawn> draw(std::span<const Draw> draws) override {
    ++draw_calls;
    std::vector<Drawn> drawn;
    for (const auto& [sequence, sampler] : draws) {
      if (sampler->decoding().sampling.seed == seed_that_fails) throw unavailable("the draw failed");
      drawn.push_back(sampler->draw(sequence->logits(), sequence->length()));
    }
    return drawn;
  }

  [[nodiscard]] MemoryNeeds memory() const override { unused(); }
  std::vector<std::vector<float>> read(const SequenceState& /*prefix*/,
                                       std::span<const Ids> /*continuations*/, Reading /*reading*/) override {
    unused();
  }

  int room = 1 << 30;
  std::atomic<int> taken = 0, draw_calls = 0;
  std::function<void(std::span<const Addition>)> before_append;
  std::function<bool(Ids)> lacks_memory;

 private:
  [[noreturn]] static void unused() { throw std::logic_error("a scheduler has no use for this call"); }
};

}  // namespace deltatune
