#include "runtime/state/state_file.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <optional>

#include "runtime/model/safetensors/file.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/mapped_file.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr const char* format_name = "deltatune-state";
constexpr int format_version = 3;
constexpr const char* token_type = "I32";
constexpr const char* quantised_type = "U8";

using Extents = std::vector<std::size_t>;

template <class... Sizes>
Extents extents(Sizes... sizes) {
  return {static_cast<std::size_t>(sizes)...};
}

/// A file holds a quantised row as its bytes.
Extents stored_kv_extents(Extents kv, const KvFormat& format) {
  if (!format.type) kv.back() = format.row_bytes();
  return kv;
}

/// An empty sequence has no last token, and so no hidden state or logits.
Extents last_token_extents(int length, int width) { return extents(length > 0 ? width : 0); }

Error damaged(std::string_view origin, std::string_view cause) {
  return bad_input("{}: the saved state is damaged: {}; run the prompt again to make a new one", origin,
                   cause);
}

std::string field_of(const Safetensors& state, const char* key) {
  const auto found = state.metadata.find(key);
  return found == state.metadata.end() ? "" : found->second;
}

int count_of(const Safetensors& state, const char* key, std::string_view origin) {
  const std::string text = field_of(state, key);
  int count = -1;
  if (std::from_chars(text.data(), text.data() + text.size(), count).ptr != text.data() + text.size() ||
      count < 0) {
    throw damaged(origin, fmt::format("its {} is '{}'", key, excerpt(text)));
  }
  return count;
}

std::string checksum_of(const Safetensors& state, int version) {
  const auto hash = version == 1 ? hash_of : blockwise_hash_of;
  std::string facts = field_of(state, "fingerprint") + " " + field_of(state, "length");
  for (const auto& [name, tensor] : state.tensors) {
    facts += fmt::format(" {} {} {}", name, tensor.type, hash(tensor.bytes));
  }
  return hash_of(facts);
}

Safetensors parse_header(std::string_view file, std::string_view origin) {
  Safetensors state = parse_safetensors(file, origin);
  if (field_of(state, "format") != format_name) throw bad_input("{} is not a saved state", origin);
  const int version = count_of(state, "format_version", origin);
  if (version == 0) throw damaged(origin, "its format_version is 0");
  if (version > format_version) {
    throw bad_input(
        "{}: the state's format_version is {}, and this release reads up to {}; upgrade deltatune", origin,
        version, format_version);
  }
  return state;
}

void refuse_to_replace_valuables(const std::filesystem::path& path) {
  std::optional<Safetensors> old;
  try {
    const MappedFile file(path);
    old = file.bytes().starts_with("GGUF") ? Safetensors() : parse_safetensors(file.bytes(), path.string());
  } catch (const Error&) {
    return;  // No file, or one that holds no tensors.
  }
  if (field_of(*old, "format") != format_name) {
    throw bad_input("{} holds tensors that are not a saved state; save under another name", path.string());
  }
  if (std::atoi(field_of(*old, "format_version").c_str()) > format_version) {
    throw bad_input("{} is a state from a newer release; save under another name", path.string());
  }
}

template <class Values>
StoredTensor stored(const Values& values, Extents shape, std::string_view type = name_of(DataType::f32)) {
  return {std::string(type),
          std::move(shape),
          {reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()}};
}

template <class Element>
std::vector<Element> copy_of(std::span<const std::byte> bytes) {
  std::vector<Element> values(bytes.size() / sizeof(Element));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

/// Gives a state's tensors, each once it is known to be sound.
class ArrayReader {
 public:
  ArrayReader(const Safetensors& state, std::string_view origin) : state_(state), origin_(origin) {}

  /// In any format, and not copied.
  [[nodiscard]] std::pair<KvFormat, std::span<const std::byte>> kv(const char* name,
                                                                   const Extents& shape) const {
    const StoredTensor& tensor = find(name);
    const KvFormat format{shape.back(), parse_data_type(tensor.type)};
    const std::size_t rows = std::reduce(shape.begin(), shape.end() - 1, std::size_t{1}, std::multiplies());
    const auto bytes = std::as_bytes(std::span(tensor.bytes));
    if ((!format.type && tensor.type != quantised_type) || tensor.shape != stored_kv_extents(shape, format) ||
        bytes.size() != rows * format.row_bytes()) {
      throw misshapen(name);
    }
    if (!format.all_finite(bytes)) throw not_finite(name);
    return {format, bytes};
  }

  [[nodiscard]] std::vector<float> floats(const char* name, const Extents& shape) const {
    const StoredTensor& tensor = find(name);
    if (tensor.type != name_of(DataType::f32) || tensor.shape != shape) throw misshapen(name);
    const auto bytes = std::as_bytes(std::span(tensor.bytes));
    if (!all_finite(DataType::f32, bytes)) throw not_finite(name);
    return copy_of<float>(bytes);
  }

  [[nodiscard]] std::vector<Token> tokens(std::size_t most, int vocabulary) const {
    const StoredTensor& tensor = find("tokens");
    const std::size_t count = tensor.bytes.size() / sizeof(Token);
    if (tensor.type != token_type || tensor.shape != extents(count) || count > most ||
        tensor.bytes.size() % sizeof(Token) != 0) {
      throw misshapen("tokens");
    }
    std::vector<Token> ids = copy_of<Token>(std::as_bytes(std::span(tensor.bytes)));
    const auto stray = std::ranges::find_if(ids, [&](Token id) { return id < 0 || id >= vocabulary; });
    if (stray != ids.end()) throw damaged(origin_, fmt::format("it holds the token id {}", *stray));
    return ids;
  }

 private:
  [[nodiscard]] const StoredTensor& find(const char* name) const {
    const auto found = state_.tensors.find(name);
    if (found == state_.tensors.end()) throw damaged(origin_, fmt::format("tensor {} is missing", name));
    return found->second;
  }

  [[nodiscard]] Error misshapen(const char* name) const {
    const StoredTensor& tensor = find(name);
    return damaged(origin_, fmt::format("tensor {} is {} of shape {}", name, excerpt(tensor.type),
                                        describe_shape(tensor.shape)));
  }

  [[nodiscard]] Error not_finite(const char* name) const {
    return damaged(origin_, fmt::format("tensor {} is not finite", name));
  }

  const Safetensors& state_;
  std::string_view origin_;
};

}  // namespace

StateExtents::StateExtents(const ModelShape& shape, std::size_t kv_rows)
    : recurrent(extents(shape.count(LayerKind::deltanet), shape.value_heads, shape.value_dim, shape.key_dim)),
      history(extents(shape.count(LayerKind::deltanet), shape.conv_taps - 1, shape.conv_channels())),
      kv(extents(shape.count(LayerKind::attention), 2, shape.kv_heads, kv_rows, shape.attention_dim)),
      mtp_kv(extents(2, shape.kv_heads, kv_rows, shape.attention_dim)) {}

void write_state(const std::filesystem::path& path, const SavedState& saved, const ModelShape& shape,
                 const Fingerprint& fingerprint) {
  refuse_to_replace_valuables(path);
  const Snapshot& snapshot = saved.snapshot;
  const StateExtents sizes(shape, snapshot.length);
  const KvFormat& format = snapshot.kv_format;
  Safetensors state;
  state.tensors["recurrent"] = stored(snapshot.recurrent, sizes.recurrent);
  state.tensors["history"] = stored(snapshot.history, sizes.history);
  const std::string_view kv_type = format.type ? name_of(*format.type) : quantised_type;
  state.tensors["kv"] = stored(snapshot.kv, stored_kv_extents(sizes.kv, format), kv_type);
  if (!snapshot.mtp_kv.empty())
    state.tensors["mtp_kv"] = stored(snapshot.mtp_kv, stored_kv_extents(sizes.mtp_kv, format), kv_type);
  state.tensors["hidden"] = stored(snapshot.hidden, last_token_extents(snapshot.length, shape.hidden));
  state.tensors["logits"] = stored(snapshot.logits, last_token_extents(snapshot.length, shape.vocabulary));
  state.tensors["tokens"] = stored(saved.tokens, extents(saved.tokens.size()), token_type);
  state.metadata = {{"format", format_name},
                    {"format_version", std::to_string(format_version)},
                    {"fingerprint", fingerprint.whole()},
                    {"length", std::to_string(snapshot.length)}};
  state.metadata["checksum"] = checksum_of(state, format_version);
  write_safetensors(path, state);
}

SavedState parse_state(std::string_view file, std::string_view origin, const ModelShape& shape,
                       const Fingerprint& fingerprint) {
  const Safetensors state = parse_header(file, origin);
  const int version = count_of(state, "format_version", origin);
  if (field_of(state, "checksum") != checksum_of(state, version)) {
    throw damaged(origin, "its checksum does not match");
  }
  const std::string& own = version < 3 ? fingerprint.sampled() : fingerprint.whole();
  if (const std::string saved_by = field_of(state, "fingerprint"); saved_by != own) {
    throw bad_input("{} is the state of another model (fingerprint {}, not {}); load the model that saved it",
                    origin, excerpt(saved_by), own);
  }
  const int length = count_of(state, "length", origin);
  const StateExtents sizes(shape, length);
  const ArrayReader arrays(state, origin);
  const auto [kv_format, kv] = arrays.kv("kv", sizes.kv);
  Snapshot snapshot{.length = length,
                    .recurrent = arrays.floats("recurrent", sizes.recurrent),
                    .history = arrays.floats("history", sizes.history),
                    .kv_format = kv_format,
                    .kv = kv,
                    .hidden = arrays.floats("hidden", last_token_extents(length, shape.hidden)),
                    .logits = arrays.floats("logits", last_token_extents(length, shape.vocabulary))};
  if (state.tensors.contains("mtp_kv")) {
    const auto [format, rows] = arrays.kv("mtp_kv", sizes.mtp_kv);
    if (format != kv_format) throw damaged(origin, "tensors kv and mtp_kv differ in type");
    snapshot.mtp_kv = rows;
  }
  if (version == 1) return {std::move(snapshot)};
  std::vector<Token> tokens = arrays.tokens(length, shape.vocabulary);
  return {std::move(snapshot), std::move(tokens)};
}

SavedState read_state(const std::filesystem::path& path, const ModelShape& shape,
                      const Fingerprint& fingerprint) {
  const auto file = std::make_shared<const MappedFile>(path);
  SavedState saved = parse_state(file->bytes(), path.string(), shape, fingerprint);
  saved.snapshot.kv_storage = file;
  return saved;
}

int parse_state_length(std::string_view file, std::string_view origin) {
  return count_of(parse_header(file, origin), "length", origin);
}

}  // namespace deltatune
