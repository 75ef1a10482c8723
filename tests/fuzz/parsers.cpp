#include "tests/fuzz/parsers.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "cli/run/request_file.hpp"
#include "runtime/chat/json_text.hpp"
#include "runtime/chat/prompt.hpp"
#include "runtime/chat/tool_call.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/model/gguf/model.hpp"
#include "runtime/model/id_list.hpp"
#include "runtime/model/layout.hpp"
#include "runtime/model/safetensors/file.hpp"
#include "runtime/ops/catalog.hpp"
#include "runtime/profile/validity.hpp"
#include "runtime/state/fingerprint.hpp"
#include "runtime/state/state_file.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/text/tokenizer.hpp"
#include "runtime/text/unicode.hpp"
#include "tests/model/gguf_draft.hpp"

namespace deltatune {
namespace {

using Seeds = std::vector<std::string>;

constexpr std::string_view origin = "input";

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(fmt::format("broken promise: {}", promise));
}

std::string data_path(const char* name) { return fmt::format("{}/{}", DELTATUNE_TEST_DATA, name); }
std::string data_file(const char* name) { return read_file(data_path(name), 1 << 20); }

std::size_t elements_in(const std::vector<std::size_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

Seeds safetensors_seeds() {
  const std::string header =
      R"({"__metadata__":{"format":"pt"},"a":{"dtype":"BF16","shape":[2,3],"data_offsets":[0,12]},)"
      R"("b":{"dtype":"F32","shape":[],"data_offsets":[12,16]},"c":{"dtype":"U8","shape":[0],"data_offsets":[16,16]}})";
  return {static_cast<char>(header.size()) + std::string(7, '\0') + header + std::string(16, 'x')};
}

void check_safetensors(std::string_view input) {
  std::vector<bool> taken(input.size());
  for (const auto& [name, tensor] : parse_safetensors(input, origin).tensors) {
    if (const auto type = parse_data_type(tensor.type)) {
      require(tensor.bytes.size() == elements_in(tensor.shape) * size_of(*type),
              "a tensor's bytes fit its shape");
    }
    for (const char& byte : tensor.bytes) {
      require(!taken.at(&byte - input.data()), "tensors do not overlap");
      taken[&byte - input.data()] = true;
    }
  }
}

Seeds gguf_seeds() {
  GgufDraft draft = GgufDraft::convert(random_checkpoint(small_grouped_shape()));
  const std::string plain = draft.bytes();
  // The first bytes get most of the mutations, so the second seed begins with a tokenizer.
  Json metadata = small_tokenizer_metadata();
  metadata.update(draft.metadata);
  draft.metadata = metadata;
  draft.stack("blk.1.attn_qkv_gate.weight", {"blk.1.attn_qkv.weight", "blk.1.attn_gate.weight"});
  return {plain, draft.bytes()};
}

void check_gguf(std::string_view input) {
  const Checkpoint model = checkpoint_of(parse_gguf(input, std::string(origin)));
  require(model.shape == shape_of(parse_gguf(input, std::string(origin))),
          "the header alone gives the shape");
  for (const Tensor* tensor : tensors_of(model)) {
    require(tensor->values().size() <= 8 * input.size(), "a weight takes at least a bit of the file");
  }
  for (const Tensor* matrix : {&model.embedding, &model.head, &model.layers.back().down}) {
    const auto* last_row = reinterpret_cast<const char*>(matrix->row(matrix->rows - 1));
    require(last_row >= input.data() && last_row + matrix->row_bytes() <= input.data() + input.size(),
            "matrices are views of the file");
  }
  if (const auto tokenizer = model.read_tokenizer_files().tokenizer) {
    require(tokenizer->decode(tokenizer->encode("aab")) == "aab", "tokens spell their text");
  }
}

Seeds state_seeds() {
  return {data_file("states/version-1.safetensors"), data_file("states/version-2.safetensors"),
          data_file("states/version-3.safetensors")};
}

void check_state(std::string_view input) {
  static const Checkpoint model = open_checkpoint(data_path("odd-model"));
  static const Fingerprint fingerprint(model);
  static const Seeds seeds = state_seeds();
  const SavedState state = parse_state(input, origin, model.shape, fingerprint);
  const SavedState seed = parse_state(seeds[state.tokens.empty() ? 0 : 1], origin, model.shape, fingerprint);
  const Snapshot &read = state.snapshot, &saved = seed.snapshot;
  require(read.length == saved.length && read.kv_format == saved.kv_format &&
              std::ranges::equal(read.kv, saved.kv) && read.recurrent == saved.recurrent &&
              read.history == saved.history && read.hidden == saved.hidden && read.logits == saved.logits &&
              state.tokens == seed.tokens,
          "damage never changes what a state holds");
}

// The stored example's variant is long gone, so a second seed has real ones: one entry for each operation.
Seeds profile_seeds() {
  const Target target = target_for(90);
  Profile profile{.card = card_of({"Card", target.sm, target})};
  std::set<Operation> seen;
  for (const char* size : {"0.8B", "35B-A3B:Q4_K_M"}) {
    ModelProfile& model = profile.models.emplace_back(ModelProfile{released_shape(size).value()});
    std::vector<Key> keys = tuning_keys(model.shape);
    std::reverse(keys.begin(), keys.end());
    for (const Key& key : keys) {
      if (seen.insert(key.operation).second)
        model.entries[key].choice = default_choice({model.shape, target, key});
    }
  }
  return {data_file("profiles/version-1.json"), data_file("profiles/version-1-rounds.json"),
          merge_profile("", profile)};
}

void check_profile(std::string_view input) {
  const Profile profile = parse_profile(input, origin);
  if (const auto target = target_of(profile.card)) {
    for (const ModelProfile& model : profile.models) {
      for (const auto& [key, entry] : model.entries) {
        const Problem problem{model.shape, *target, key};
        if (validity_of(entry, problem).state != Validity::State::current) continue;
        for (const KernelSpec& kernel : kernels_of(problem, completed(problem, entry.choice))) {
          require(kernel.shared_bytes <= target->shared_bytes && kernel.threads > 0 && kernel.threads <= 1024,
                  "the kernels of a valid entry fit the card");
        }
      }
    }
  }
  const std::string saved = merge_profile(input, profile);
  try {
    require(merge_profile(saved, parse_profile(saved, origin)) == saved,
            "saving a profile again changes nothing");
  } catch (const Error&) {
    require(false, "a saved profile can be read");
  }
}

Seeds tokenizer_seeds() {
  return {
      R"({"added_tokens":[{"id":9,"content":"<e>","normalized":false},{"id":10,"content":"é","normalized":true}],
"normalizer":{"type":"NFC"},"pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"Split","behavior":"Isolated",
"pattern":{"Regex":"(?i:'s)| ?[\\p{L}\\p{M}]+|\\s+(?!\\S)|\\s+"}},{"type":"ByteLevel","add_prefix_space":false}]},
"post_processor":{"type":"TemplateProcessing","single":[{"Sequence":{}}]},"decoder":{"type":"ByteLevel"},
"model":{"type":"BPE","ignore_merges":false,"vocab":{"a":0,"b":1,"Ġ":2,"ab":3,"Ġab":4,"aa":5," ":6},
"merges":["a b",["Ġ","ab"],["a","a"]]}})"};
}

void check_tokenizer(std::string_view input) {
  const Tokenizer tokenizer = Tokenizer::parse(input, origin);
  const std::vector<std::int32_t> ids = tokenizer.encode("aaab  ab<e>e\u0301 baa");
  require(std::all_of(ids.begin(), ids.end(),
                      [&](std::int32_t id) { return id >= 0 && id < tokenizer.token_count(); }),
          "ids are below the token count");
  const std::string decoded = tokenizer.decode(ids);
  require(text::valid_utf8_length(decoded) == decoded.size(), "decoded text is UTF-8");
}

Seeds text_seeds() {
  return {"<|im_start|>I'M  sure\r\n\te\u0301\u0323 \u1100\u1161\u11a8 世界 🙂 12.5 return<|im_end|>"};
}

void check_text(std::string_view input) {
  static const Tokenizer tokenizer = Tokenizer::load(data_path("tiny-model/tokenizer.json"));
  const std::vector<std::int32_t> ids = tokenizer.encode(input);
  const std::string decoded = tokenizer.decode(ids);
  require(text::to_nfc(decoded) == text::to_nfc(input), "tokens spell their text");
  require(tokenizer.encode(decoded) == ids, "normalising changes no id");
}

Seeds id_seeds() { return {"1,2,30", "[[760, 6511,\r\n 314]]", "\"7\";\"8\"\n9 2147483647\n"}; }

void check_ids(std::string_view input) {
  const std::vector<std::int32_t> ids = parse_ids(input, origin);
  std::string printed;
  for (const std::int32_t id : ids) printed += std::to_string(id) + ' ';
  require(!ids.empty() && *std::min_element(ids.begin(), ids.end()) >= 0,
          "there are ids, and none is negative");
  require(parse_ids(printed, origin) == ids, "ids read back as printed");
}

Seeds batch_seeds() {
  return {
      "{\"ids\":[1,20,2147483647]}\r\n\n{\"id\":7,\"ids\":null,\"prompt\":\"caf\\u00e9\\n\"}\n{\"ids\":[0],"
      "\"top_p\":0.50,\"seed\":3.0,\"stop\":[\"a\"]}"};
}

void check_batch(std::string_view input) {
  const std::vector<Prompt> prompts = parse_batch(
      [rest = input]() mutable { return std::string(std::exchange(rest, {})); }, std::string(origin), {});
  require(!prompts.empty() && std::ssize(prompts) <= std::ranges::count(input, '{'), "a line is one prompt");
  for (const Prompt& prompt : prompts) {
    require(
        prompt.messages || (prompt.text ? !prompt.text->empty() && prompt.ids.empty() : !prompt.ids.empty()),
        "a prompt has either messages, text or ids");
    require(std::ranges::all_of(prompt.ids, [](Token id) { return id >= 0; }), "no id is negative");
    require(!prompt.text || text::valid_utf8_length(*prompt.text) == prompt.text->size(), "text is UTF-8");
  }
}

Seeds messages_seeds() {
  return {
      R"({"tools":[{"function":{"name":"f","parameters":{"n":1.5}}}],"messages":[{"role":"system","content":"1"},
{"role":"user","content":[{"type":"text","text":" 2<|endoftext|>"}]},{"role":"assistant","content":"3</think>4",
"tool_calls":[{"function":{"name":"f","arguments":"{\"n\":5}"}},{"name":"g","arguments":{"a":[6,null]}}]},
{"role":"tool","content":"7"},{"role":"assistant","reasoning_content":"8"}]})"};
}

void check_messages(std::string_view input) {
  static const Tokenizer tokenizer = Tokenizer::load(data_path("tiny-model/tokenizer.json"));
  const chat::Chat read = chat::parse_chat(input);
  const chat::Format& format = chat::format_named("qwen3.6");
  const chat::Transcript prompt = chat::format_prompt(read, format, true);
  const std::vector<Token> ids = prompt.encode(tokenizer);
  require(text::to_nfc(tokenizer.decode(ids)) == text::to_nfc(prompt.text()), "tokens spell the prompt");
  require(std::ranges::count(ids, *tokenizer.find("<|endoftext|>")) == 0, "typed control tokens stay text");
  const chat::Chat again = chat::parse_chat(chat::to_json(read));
  require(chat::format_prompt(again, format, true).text() == prompt.text(), "messages read back as written");
}

Seeds call_seeds() {
  return {
      "\n<function=f>\n<parameter=a>\n[1,{\"b\":2}]\n</parameter>\n<parameter=s>\n3\n</parameter>\n</"
      "function>\n"};
}

void check_call(std::string_view input) {
  static const Json tools =
      parse_json(R"([{"name":"f","parameters":{"properties":{"s":{"type":"string"}}}}])", origin);
  text::check_utf8(input);  // As all text from a tokenizer is.
  const std::vector<chat::Call> calls = chat::parse_tool_calls(input, tools);
  if (calls.empty()) throw bad_input("{}: not a call", origin);
  for (const chat::Call& call : calls) {
    require(!call.name.empty() && Json::parse(chat::exact_json(call.arguments)).is_object(),
            "a call has a name and a JSON object");
    require(call.name != "f" || call.arguments.value("s", Json("")).is_string(), "a string stays one");
  }
}

constexpr std::array<Parser, 10> parsers{{
    {"safetensors", safetensors_seeds, check_safetensors},
    {"gguf", gguf_seeds, check_gguf},
    {"state", state_seeds, check_state},
    {"profile", profile_seeds, check_profile},
    {"tokenizer", tokenizer_seeds, check_tokenizer},
    {"text", text_seeds, check_text},
    {"ids", id_seeds, check_ids},
    {"batch", batch_seeds, check_batch},
    {"messages", messages_seeds, check_messages},
    {"call", call_seeds, check_call},
}};

}  // namespace

bool Parser::accepts(std::string_view input) const try {
  parse_and_check(input);
  return true;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::bad_input) throw;
  return false;
}

const Parser& parser_named(std::string_view name) {
  std::string names;
  for (const Parser& parser : parsers) {
    if (parser.name == name) return parser;
    names += fmt::format(" {}", parser.name);
  }
  throw bad_input("there is no parser \"{}\"; choose one of:{}", name, names);
}

}  // namespace deltatune
