#include "runtime/text/definition.hpp"

#include <algorithm>

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"
#include "runtime/text/byte_level.hpp"
#include "runtime/text/outline.hpp"

namespace deltatune::text {
namespace {

constexpr std::size_t max_tokenizer_bytes = 64 << 20;
constexpr std::size_t max_steps = 16;

// What a ByteLevel step with `use_regex` splits by.
constexpr const char* byte_level_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

const Json& member(const Json& node, const char* key) {
  static const Json absent;
  const auto found = node.find(key);
  return found == node.end() ? absent : *found;
}

std::string shown(const Json& value) { return excerpt(value.dump()); }

class DefinitionReader {
 public:
  explicit DefinitionReader(std::string_view origin) : origin_(origin) {}

  // Truncation and padding are left aside: they are the settings of whoever saved the file last.
  Definition read(std::string_view json) && {
    const Json root = parse_outline(json, origin_, std::bind_front(&DefinitionReader::read_token, this),
                                    std::bind_front(&DefinitionReader::read_merge, this));
    read_model(member(root, "model"));
    for (const Json& token : elements(member(root, "added_tokens"), "added_tokens")) read_added_token(token);
    for (const Json* step : steps(root, "normalizer", "normalizers")) {
      expect(*step, "normalizer", "type", {"NFC"});
      definition_.nfc = true;
    }
    read_pre_tokenizer(steps(root, "pre_tokenizer", "pretokenizers"));
    for (const Json* step : steps(root, "post_processor", "processors")) {
      expect(*step, "post_processor", "type", {"ByteLevel", "TemplateProcessing"});
      for (const Json& item : elements(member(*step, "single"), "post_processor.single")) {
        if (!item.contains("Sequence")) throw unsupported("post_processor.single", item);
      }
    }
    for (const Json* step : steps(root, "decoder", "decoders"))
      expect(*step, "decoder", "type", {"ByteLevel"});
    return std::move(definition_);
  }

 private:
  void read_model(const Json& model) {
    if (!model.is_object()) throw malformed("model", model, "an object");
    expect(model, "model", "type", {"BPE", nullptr});
    expect(model, "model", "dropout", {nullptr, 0});
    expect(model, "model", "byte_fallback", {nullptr, false});
    for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"})
      expect(model, "model", affix, {nullptr, ""});
    definition_.whole_words_first = member(model, "ignore_merges") == true;

    if (definition_.vocabulary.empty())
      throw malformed("model.vocab", member(model, "vocab"), "an object of tokens");
    elements(member(model, "merges"), "model.merges");
  }

  void read_token(const std::string& spelling, const Json& id) {
    definition_.add_spelled(spelling, id_of(id));
  }

  void read_merge(const Json& merge) {
    const auto text = [](const Json& node) -> std::string_view { return node.get_ref<const std::string&>(); };
    const bool is_pair =
        merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string();
    const bool added = is_pair ? definition_.add_merge(text(merge[0]), text(merge[1]))
                               : merge.is_string() && definition_.add_merge(text(merge));
    if (!added) throw malformed("a merge", merge, "two byte-level tokens");
  }

  void read_added_token(const Json& token) {
    for (const char* flag : {"single_word", "lstrip", "rstrip"})
      expect(token, "added_tokens", flag, {nullptr, false});
    auto& list = member(token, "normalized") == true ? definition_.added_normalized : definition_.added;
    list.push_back(
        {text_of(member(token, "content"), "an added token's content"), id_of(member(token, "id"))});
  }

  void read_pre_tokenizer(const std::vector<const Json*>& chain) {
    if (chain.empty()) throw unsupported("pre_tokenizer", nullptr);
    for (const Json* step : chain) {
      const bool is_last = step == chain.back();
      expect(*step, "pre_tokenizer", "type", {is_last ? "ByteLevel" : "Split"});
      if (is_last) {
        expect(*step, "pre_tokenizer", "add_prefix_space", {false});
        if (member(*step, "use_regex") != false) definition_.split_patterns.emplace_back(byte_level_pattern);
      } else {
        expect(*step, "pre_tokenizer", "behavior", {"Isolated"});
        expect(*step, "pre_tokenizer", "invert", {nullptr, false});
        const Json& pattern = member(*step, "pattern");
        if (!pattern.contains("Regex")) throw unsupported("pre_tokenizer.pattern", pattern);
        definition_.split_patterns.push_back(text_of(pattern["Regex"], "the split pattern"));
      }
    }
  }

  // A stage is null, one step, or a Sequence of steps.
  std::vector<const Json*> steps(const Json& root, const char* stage, const char* list) const {
    const Json& node = member(root, stage);
    if (node.is_null()) return {};
    if (member(node, "type") != "Sequence") return {&node};
    std::vector<const Json*> found;
    for (const Json& step : elements(member(node, list), list)) found.push_back(&step);
    if (found.size() > max_steps) throw bad_input("{}: {} has more than {} steps", origin_, stage, max_steps);
    return found;
  }

  const Json& elements(const Json& node, std::string_view name) const {
    if (!node.is_array() && !node.is_null()) throw malformed(name, node, "an array");
    return node;  // NOLINT(bugprone-return-const-ref-from-parameter): always a part of the document.
  }

  [[nodiscard]] std::string text_of(const Json& node, std::string_view name) const {
    if (!node.is_string() || node.get_ref<const std::string&>().empty())
      throw malformed(name, node, "some text");
    return node;
  }

  [[nodiscard]] std::int32_t id_of(const Json& node) const {
    if (!node.is_number_unsigned() || node.get<std::uint64_t>() >= max_token_count) {
      throw malformed("a token's id", node, fmt::format("a whole number below {}", max_token_count));
    }
    return node;
  }

  void expect(const Json& node, const char* name, const char* key,
              std::initializer_list<Json> supported) const {
    const Json& value = member(node, key);
    if (std::find(supported.begin(), supported.end(), value) == supported.end()) {
      throw unsupported(fmt::format("{}.{}", name, key), value);
    }
  }

  [[nodiscard]] Error unsupported(std::string_view name, const Json& value) const {
    return bad_input("{}: {} is {}: {}", origin_, name, shown(value), unsupported_advice);
  }

  [[nodiscard]] Error malformed(std::string_view name, const Json& value, std::string_view wanted) const {
    return bad_input("{}: {} is {} and should be {}; get the file again", origin_, name, shown(value),
                     wanted);
  }

  std::string_view origin_;
  Definition definition_;
};

}  // namespace

void Definition::add_spelled(std::string_view spelling, std::int32_t id) {
  if (auto bytes = bytes_spelled_by(spelling)) {
    vocabulary.push_back({*std::move(bytes), id});
  } else {
    output_only.push_back({std::string(spelling), id});
  }
}

bool Definition::add_merge(std::string_view left, std::string_view right) {
  auto left_bytes = bytes_spelled_by(left), right_bytes = bytes_spelled_by(right);
  if (!left_bytes || !right_bytes) return false;
  merges.emplace_back(*std::move(left_bytes), *std::move(right_bytes));
  return true;
}

bool Definition::add_merge(std::string_view both) {
  const std::size_t space = both.find(' ');
  return space != std::string_view::npos && add_merge(both.substr(0, space), both.substr(space + 1));
}

Definition parse_definition(std::string_view json, std::string_view origin) {
  return DefinitionReader(origin).read(json);
}

Definition read_definition(const std::filesystem::path& file) {
  return parse_definition(read_text(file, max_tokenizer_bytes), file.string());
}

}  // namespace deltatune::text
