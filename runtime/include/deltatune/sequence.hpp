#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "deltatune/completion.hpp"
#include "deltatune/error.hpp"
#include "deltatune/sampling.hpp"

namespace deltatune {

/// Gets each generated token and the whole UTF-8 characters that it completes. False stops generation,
/// and so does destroying the sequence.
using OnToken = std::function<bool(Token token, std::string_view text)>;

enum class ElementType { f32 = 0, bf16 = 1, f16 = 2 };

/// A dense row-major array in the memory of the model's device.
struct ArrayView {
  const void* data = nullptr;
  ElementType type = ElementType::f32;
  std::vector<std::int64_t> extents;
};

/// Read-only, and valid until the sequence next changes.
struct StateView {
  ArrayView recurrent;  ///< f32 [DeltaNet layer][value head][value channel][key channel]
  ArrayView history;    ///< f32 [DeltaNet layer][earlier token, oldest first][channel before the convolution]
  ArrayView kv;  ///< [attention layer][key, value][KV head][row][channel]; the first length() rows are set.
};

struct RunningSequence;

/// What the model remembers of the tokens so far. One thread at a time may use a sequence, and calls
/// return when their work is done. A call that is refused leaves it as it was; after a failure during
/// the work itself, such as non-finite logits, it must be reset or restored.
class DELTATUNE_API Sequence {
 public:
  /// The sequence moved from can only be assigned to or destroyed.
  Sequence(Sequence&& other) noexcept;
  Sequence& operator=(Sequence&& other) noexcept;
  ~Sequence();

  [[nodiscard]] int length() const;
  [[nodiscard]] int capacity() const;

  /// Grows or shrinks it, to no less than the length.
  void set_capacity(int capacity);

  /// False from a failure during the work until it is reset or restored.
  [[nodiscard]] bool intact() const;

  /// A prompt may come in any number of pieces, none of them empty.
  void append(const std::vector<Token>& tokens);

  /// Appends too, and gives each token's log-probability given all before it. The very first token of a
  /// sequence has none, and gets NaN.
  std::vector<float> score(const std::vector<Token>& tokens);

  /// What `score` would give for each candidate, if it alone came next. The sequence stays as it is, and its
  /// capacity is no limit.
  [[nodiscard]] std::vector<std::vector<float>> score_candidates(
      const std::vector<std::vector<Token>>& candidates) const;

  /// The last token's whole row, padding included.
  [[nodiscard]] std::vector<float> logits() const;

  /// The last token's hidden state, after the final norm.
  [[nodiscard]] std::vector<float> hidden() const;

  /// Chooses a token without appending it. It is never a padding row.
  [[nodiscard]] Token next_token(const Sampling& sampling = {}) const;

  /// Chooses and appends up to `max_tokens`, and gives them. It stops after an end token, which has no
  /// text, and after a token that the capacity has no room for, which is given but not appended.
  std::vector<Token> generate(int max_tokens, const Sampling& sampling = {}, const OnToken& on_token = {});

  /// As `generate`, with all of a Decoding. Presence and frequency count the tokens of this call alone.
  Completion complete(const CompletionOptions& options);

  void reset();

  /// An independent copy, with the same capacity and stream.
  [[nodiscard]] Sequence fork() const;
  [[nodiscard]] Sequence fork_with_capacity(int capacity) const;

  /// Writes atomically, and never over the model's files. Any device can restore the file, given the same
  /// weights.
  void save(const std::filesystem::path& file) const;
  void restore(const std::filesystem::path& file);

  [[nodiscard]] StateView view() const;

 private:
  friend class Model;
  friend struct RunningSequence;
  explicit Sequence(std::unique_ptr<RunningSequence> running);

  std::unique_ptr<RunningSequence> running_;
};

/// How many tokens a saved state holds, which is the least capacity that can restore it.
[[nodiscard]] DELTATUNE_API int saved_length(const std::filesystem::path& file);

}  // namespace deltatune
