#include "runtime/sampling/uniform.hpp"

#include <algorithm>
#include <array>
#include <random>

namespace deltatune {
namespace {

using Engine = std::mt19937_64;

double fraction_of(std::uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

std::array<std::uint32_t, 3> seed_words(Ticket ticket) {
  return {static_cast<std::uint32_t>(ticket.seed), static_cast<std::uint32_t>(ticket.seed >> 32),
          static_cast<std::uint32_t>(ticket.position)};
}

/// The state that std::seed_seq gives the engine ([rand.util.seedseq]), for several tickets side by side.
/// Each is a chain of 1,248 dependent steps, which leaves a processor mostly idle.
template <int lanes>
class SeededStates {
 public:
  explicit SeededStates(std::span<const Ticket> tickets) {
    std::array<Lanes, 4> input{};
    input[0].fill(3);  // The number of words.
    for (std::size_t lane = 0; lane < tickets.size(); ++lane) {
      const auto words = seed_words(tickets[lane]);
      for (std::size_t i = 0; i < words.size(); ++i) input[i + 1][lane] = words[i];
    }

    Lanes last;
    last.fill(0x8b8b8b8b);
    words_.fill(last);
    for (int k = 0; k < size; ++k) {
      const Lanes added = k < std::ssize(input) ? input[k] : Lanes{};
      step(k, last, [&](Word own, Word& near, Word& far, Word previous, int lane) {
        const Word mixed = 1664525 * fold(own ^ near ^ previous);
        const Word next = mixed + k + added[lane];
        near += mixed, far += next;
        return next;
      });
    }
    for (int k = 0; k < size; ++k) {
      step(k, last, [&](Word own, Word& near, Word& far, Word previous, int /*lane*/) {
        const Word mixed = 1566083941 * fold(own + near + previous);
        const Word next = mixed - k;
        near ^= mixed, far ^= next;
        return next;
      });
    }
  }

  /// The engine's first number needs only three words of its state.
  [[nodiscard]] std::uint64_t first_number(std::size_t lane) const {
    const auto state = [&](std::size_t i) {
      return std::uint64_t{words_[2 * i + 1][lane]} << 32 | words_[2 * i][lane];
    };
    constexpr std::uint64_t low_bits = (std::uint64_t{1} << Engine::mask_bits) - 1;
    const std::uint64_t joined = (state(0) & ~low_bits) | (state(1) & low_bits);
    std::uint64_t x = state(Engine::shift_size) ^ joined >> 1 ^ (joined & 1) * Engine::xor_mask;
    x ^= x >> Engine::tempering_u & Engine::tempering_d;
    x ^= x << Engine::tempering_s & Engine::tempering_b;
    x ^= x << Engine::tempering_t & Engine::tempering_c;
    return x ^ x >> Engine::tempering_l;
  }

 private:
  using Word = std::uint32_t;
  using Lanes = std::array<Word, lanes>;

  static constexpr int size = 2 * Engine::state_size;
  static constexpr int lag = 11;

  static Word fold(Word x) { return x ^ x >> 27; }

  /// On copies, which cannot overlap, so that the compiler may use vectors.
  template <class Mix>
  void step(int k, Lanes& last, Mix mix) {
    const auto wrapped = [](int i) { return i < size ? i : i - size; };
    const int near_at = wrapped(k + (size - lag) / 2), far_at = wrapped(near_at + lag);
    const Lanes own = words_[k];
    Lanes near = words_[near_at], far = words_[far_at];
#pragma GCC unroll 4
    for (int lane = 0; lane < lanes; ++lane)
      last[lane] = mix(own[lane], near[lane], far[lane], last[lane], lane);
    words_[near_at] = near, words_[far_at] = far, words_[k] = last;
  }

  std::array<Lanes, size> words_;
};

template <int lanes>
void draw_side_by_side(std::span<const Ticket> tickets, std::vector<double>& draws) {
  const SeededStates<lanes> states(tickets.first(std::min<std::size_t>(lanes, tickets.size())));
  for (std::size_t lane = 0; lane < lanes && lane < tickets.size(); ++lane)
    draws.push_back(fraction_of(states.first_number(lane)));
}

}  // namespace

double uniform_draw(Ticket ticket) {
  const auto words = seed_words(ticket);
  std::seed_seq sequence(words.begin(), words.end());
  return fraction_of(Engine(sequence)());
}

std::vector<double> uniform_draws(std::span<const Ticket> tickets) {
  constexpr std::size_t worth_vectors = 4;
  std::vector<double> draws;
  draws.reserve(tickets.size());
  while (tickets.size() - draws.size() >= worth_vectors)
    draw_side_by_side<16>(tickets.subspan(draws.size()), draws);
  while (draws.size() < tickets.size()) draw_side_by_side<1>(tickets.subspan(draws.size()), draws);
  return draws;
}

}  // namespace deltatune
