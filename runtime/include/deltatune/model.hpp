#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "deltatune/error.hpp"
#include "deltatune/experts.hpp"
#include "deltatune/sequence.hpp"

namespace deltatune {

/// As LoadOptions::device: the reference implementation, which needs no GPU.
inline constexpr int cpu = -1;

struct LoadOptions {
  int device = 0;  ///< A CUDA device's index, or `cpu`.

  /// A profile's file, or "none" for the defaults. Empty: the user's profiles, then the shipped ones.
  std::string profile;

  /// Choices that override the profile: "[OPERATION.]KNOB=VALUE" or "OPERATION.variant=NAME".
  std::vector<std::string> settings;

  int arch = 0;  ///< Emulate this older generation, such as 75, to check its results. 0: the card's own.
  std::filesystem::path bundle;  ///< Kernels compiled by `deltatune build`.
  bool graphs = true;            ///< Launch through CUDA graphs.

  /// Told of what went wrong without stopping the work, for as long as the model lives.
  std::function<void(const std::string& message)> on_warning;

  /// A built-in format, such as "qwen3.8", to chat in whatever the checkpoint's template is.
  std::string chat_format;

  /// Bounds all that the model takes of the card: weights, scratch and cache. 0: no bound.
  int max_memory_mib = 0;

  /// Speculative decoding: "auto", "off", "mtp:N" or "lookup:N". It changes only the speed.
  std::string draft = "auto";
  std::filesystem::path draft_model;  ///< A GGUF file with the MTP block, in place of the model's own.
};

struct ProfileInfo {
  std::string source = "none";    ///< "file", "user", "shipped" or "none".
  std::string match = "default";  ///< "exact" (this card), "same-sm" or "default" (no entry applies).
  int entries_used = 0;
  int entries_needed = 0;
};

/// In bytes, on the model's device. A sequence takes `per_sequence + capacity * per_token`.
struct MemoryInfo {
  std::size_t weights = 0;
  std::size_t scratch = 0;
  std::size_t per_sequence = 0;
  std::size_t per_token = 0;
};

struct ModelInfo {
  int vocabulary = 0;  ///< The length of a row of logits. Every id is below it.
  int hidden_size = 0;
  int max_positions = 0;  ///< The largest capacity that a sequence may have.
  bool has_tokenizer = false;
  std::string device;     ///< The card's name, or "cpu".
  bool emulated = false;  ///< It runs an older generation's kernels, so its speed says nothing.
  ProfileInfo profile;
  MemoryInfo memory;
  std::vector<std::string> drafters;  ///< Those that may be used: "mtp", "lookup", both or none.
};

struct SequenceOptions {
  int capacity = 0;        ///< The most tokens that it can hold. 0: 8192, or max_positions if that is less.
  void* stream = nullptr;  ///< The caller's cudaStream_t or CUstream, which must outlive the sequence.
};

/// Which hidden state stands for a text: its last token's, or the mean of all.
enum class Pooling { last_token = 0, mean = 1 };

/// Whether a reply begins with reasoning.
enum class Thinking { model_default = 0, on = 1, off = 2 };

struct LoadedModel;

/// Weights, profile and kernels. Copies share them, and any number of threads may use one model.
class DELTATUNE_API Model {
 public:
  /// `path` is a GGUF file, a folder that holds one model, or a checkpoint's config.json. A released size,
  /// such as "0.8B" or "9B:Q4_K_M", gives that shape with seeded random weights. OWNER/REPO and
  /// OWNER/REPO:Q4_K_M are looked up in the Hugging Face cache, never downloaded. All compiling happens here.
  explicit Model(const std::filesystem::path& path, const LoadOptions& options = {});

  [[nodiscard]] const ModelInfo& info() const;

  /// How many kernels were not in the cache or the bundle. 0 after a warm start.
  [[nodiscard]] int kernels_compiled() const;

  /// As of the latest pass.
  [[nodiscard]] ExpertStatistics expert_statistics() const;

  /// An empty sequence, which keeps the model alive.
  [[nodiscard]] Sequence start(const SequenceOptions& options = {}) const;

  /// Appends `tokens[i]` to `sequences[i]`, in shared passes. They are distinct sequences of this model. If
  /// one is refused, none changes. If one fails during the work, the others take their tokens before it
  /// throws.
  void append_each(const std::vector<Sequence*>& sequences,
                   const std::vector<std::vector<Token>>& tokens) const;

  /// For each text, `hidden_size` values from after the final norm. They are not scaled to unit length.
  [[nodiscard]] std::vector<std::vector<float>> embed(const std::vector<std::vector<Token>>& texts,
                                                      Pooling pooling = Pooling::last_token) const;

  /// Both need the model's tokenizer. Text is UTF-8.
  [[nodiscard]] std::vector<Token> encode(std::string_view text) const;
  [[nodiscard]] std::string decode(const std::vector<Token>& tokens) const;

  /// What one token stands for, which may be part of a UTF-8 character. Empty for a padding row.
  [[nodiscard]] std::string token_bytes(Token token) const;

  /// As `encode`, but control tokens such as <|im_end|> stay text. For text that you did not write.
  [[nodiscard]] std::vector<Token> encode_literal(std::string_view text) const;

  /// The prompt that asks for the assistant's next message. `messages` is JSON in OpenAI's form: an array of
  /// messages, or an object with `messages`, `tools` and the template's settings. Control tokens within them
  /// stay text.
  [[nodiscard]] std::vector<Token> encode_chat(std::string_view messages,
                                               Thinking thinking = Thinking::model_default) const;

  /// How the checkpoint asks for replies to be drawn, or else what Qwen recommends with or without thinking.
  [[nodiscard]] Decoding chat_decoding(Thinking thinking = Thinking::model_default) const;

  /// True for the end tokens that the model's files name, <|endoftext|> and <|im_end|>.
  [[nodiscard]] bool is_end_token(Token token) const;

 private:
  friend class Conversation;
  friend class Scheduler;
  friend struct LoadedModel;

  std::shared_ptr<const LoadedModel> loaded_;
};

}  // namespace deltatune
