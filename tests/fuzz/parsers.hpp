#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace deltatune {

/// Something that reads files which anyone may have written.
struct Parser {
  std::string_view name;
  std::vector<std::string> (*seeds)();  ///< Sound inputs.
  void (*parse_and_check)(std::string_view input);

  /// False if the input was refused as bad. Throws for any other failure, and if what was accepted breaks
  /// one of the parser's promises.
  [[nodiscard]] bool accepts(std::string_view input) const;
};

/// safetensors, gguf, state, profile, tokenizer, text, ids or batch.
const Parser& parser_named(std::string_view name);

}  // namespace deltatune
