#pragma once

#include <map>
#include <string>

#include "runtime/model/checkpoint.hpp"
#include "runtime/support/json.hpp"

namespace deltatune {

/// A GGUF file that a test can change and then write.
struct GgufDraft {
  struct Entry {
    std::uint32_t type = 0;
    std::uint64_t rows = 0, columns = 0;
    std::string bytes;
  };

  static GgufDraft read(const std::string& path);

  /// In F32, unstacked and without a tokenizer, with the changes that llama.cpp's converter makes.
  static GgufDraft convert(const Checkpoint& model);

  /// The tensors of those names become one, row after row.
  void stack(const std::string& name, std::initializer_list<std::string> parts);

  [[nodiscard]] std::string bytes() const;

  Json metadata = Json::object();
  std::map<std::string, Entry> tensors;
};

/// Three value heads for each of two key heads: the order of heads in GGUF is then not its own inverse.
ModelShape small_grouped_shape();

/// Of the tokens a, b, ab and <e>, and a row of padding.
Json small_tokenizer_metadata();

}  // namespace deltatune
