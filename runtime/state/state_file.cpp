#include "runtime/state/state_file.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "runtime/model/safetensors.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/mapped_file.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr const char* format_name = "deltatune-state";
constexpr int format_version = 1;

using Extents = std::vector<std::size_t>;

template <class... Sizes>
Extents extents(Sizes... sizes) {
  return {static_cast<std::size_t>(sizes)...};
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

std::string checksum_of(const Safetensors& state) {
  std::string facts = field_of(state, "fingerprint") + " " + field_of(state, "length");
  for (const auto& [name, tensor] : state.tensors) {
    facts += fmt::format(" {} {} {}", name, tensor.type, hash_of(tensor.bytes));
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
    old = parse_safetensors(MappedFile(path).bytes(), path.string());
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

template <class Element>
StoredTensor stored(const std::vector<Element>& values, Extents shape, DataType type = DataType::f32) {
  return {std::string(name_of(type)),
          std::move(shape),
          {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)}};
}

/// Floats must be stored as F32; bytes may be of any DataType, which is returned.
template <class Element>
DataType read_array(const Safetensors& state, const char* name, const Extents& shape, std::string_view origin,
                    std::vector<Element>& values) {
  const auto found = state.tensors.find(name);
  if (found == state.tensors.end()) throw damaged(origin, fmt::format("tensor {} is missing", name));
  const StoredTensor& tensor = found->second;
  const auto type = parse_data_type(tensor.type);
  if (!type || size_of(*type) < sizeof(Element) || tensor.shape != shape) {
    throw damaged(origin, fmt::format("tensor {} is {} of shape {}", name, excerpt(tensor.type),
                                      describe_shape(tensor.shape)));
  }
  values.resize(tensor.bytes.size() / sizeof(Element));
  if (!values.empty()) std::memcpy(values.data(), tensor.bytes.data(), tensor.bytes.size());
  return *type;
}

}  // namespace

StateExtents::StateExtents(const ModelShape& shape, std::size_t kv_rows)
    : recurrent(extents(shape.count(LayerKind::deltanet), shape.value_heads, shape.value_dim, shape.key_dim)),
      history(extents(shape.count(LayerKind::deltanet), shape.conv_taps - 1, shape.conv_channels())),
      kv(extents(shape.count(LayerKind::attention), 2, shape.kv_heads, kv_rows, shape.attention_dim)) {}

void write_state(const std::filesystem::path& path, const Snapshot& snapshot, const ModelShape& shape,
                 const std::string& fingerprint) {
  refuse_to_replace_valuables(path);
  const StateExtents sizes(shape, snapshot.length);
  Safetensors state;
  state.tensors["recurrent"] = stored(snapshot.recurrent, sizes.recurrent);
  state.tensors["history"] = stored(snapshot.history, sizes.history);
  state.tensors["kv"] = stored(snapshot.kv, sizes.kv, snapshot.kv_type);
  state.tensors["hidden"] = stored(snapshot.hidden, last_token_extents(snapshot.length, shape.hidden));
  state.tensors["logits"] = stored(snapshot.logits, last_token_extents(snapshot.length, shape.vocabulary));
  state.metadata = {{"format", format_name},
                    {"format_version", std::to_string(format_version)},
                    {"fingerprint", fingerprint},
                    {"length", std::to_string(snapshot.length)}};
  state.metadata["checksum"] = checksum_of(state);
  write_safetensors(path, state);
}

Snapshot parse_state(std::string_view file, std::string_view origin, const ModelShape& shape,
                     const std::string& fingerprint) {
  const Safetensors state = parse_header(file, origin);
  if (field_of(state, "checksum") != checksum_of(state)) throw damaged(origin, "its checksum does not match");
  if (const std::string saved_by = field_of(state, "fingerprint"); saved_by != fingerprint) {
    throw bad_input("{} is the state of another model (fingerprint {}, not {}); load the model that saved it",
                    origin, excerpt(saved_by), fingerprint);
  }
  Snapshot snapshot{.length = count_of(state, "length", origin)};
  const StateExtents sizes(shape, snapshot.length);
  read_array(state, "recurrent", sizes.recurrent, origin, snapshot.recurrent);
  read_array(state, "history", sizes.history, origin, snapshot.history);
  snapshot.kv_type = read_array(state, "kv", sizes.kv, origin, snapshot.kv);
  read_array(state, "hidden", last_token_extents(snapshot.length, shape.hidden), origin, snapshot.hidden);
  read_array(state, "logits", last_token_extents(snapshot.length, shape.vocabulary), origin, snapshot.logits);
  return snapshot;
}

int parse_state_length(std::string_view file, std::string_view origin) {
  return count_of(parse_header(file, origin), "length", origin);
}

}  // namespace deltatune
