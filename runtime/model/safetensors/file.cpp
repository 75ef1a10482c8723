#include "runtime/model/safetensors/file.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>

#include "runtime/support/data_type.hpp"
#include "runtime/support/destination.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

using HeaderSize = std::uint64_t;
constexpr HeaderSize max_header_bytes = 32 << 20;
constexpr const char* metadata_key = "__metadata__";

std::string_view header_of(std::string_view file, std::string_view origin) {
  refuse_lfs_pointer(file, origin);
  HeaderSize size = 0;
  if (file.size() >= sizeof size) std::memcpy(&size, file.data(), sizeof size);
  if (size > max_header_bytes) {
    throw bad_input("{} is not a safetensors file: its header would have {} bytes, and the limit is {}",
                    origin, size, max_header_bytes);
  }
  if (file.size() < sizeof size + size) {
    throw bad_input("{} is truncated: it ends inside its header, after {} bytes; fetch it again", origin,
                    file.size());
  }
  return file.substr(sizeof size, size);
}

std::optional<std::vector<std::size_t>> read_sizes(const Json& entry, const char* key) {
  if (!entry.contains(key) || !entry[key].is_array()) return std::nullopt;
  std::vector<std::size_t> sizes;
  for (const Json& size : entry[key]) {
    if (!size.is_number_unsigned()) return std::nullopt;
    sizes.push_back(size.get<std::size_t>());
  }
  return sizes;
}

bool takes_exactly(std::size_t bytes, DataType type, const std::vector<std::size_t>& shape) {
  std::size_t needed = size_of(type);
  for (const std::size_t extent : shape) {
    if (__builtin_mul_overflow(needed, extent, &needed)) return false;
  }
  return needed == bytes;
}

StoredTensor read_entry(const std::string& name, const Json& entry, std::string_view data,
                        std::string_view origin) {
  const auto shape = read_sizes(entry, "shape");
  const auto offsets = read_sizes(entry, "data_offsets");
  if (!shape || !offsets || offsets->size() != 2 || offsets->front() > offsets->back() ||
      !entry.contains("dtype") || !entry["dtype"].is_string()) {
    throw bad_input("{}: tensor {} needs a dtype, a shape and two rising data_offsets, but has {}", origin,
                    excerpt(name), excerpt(entry.dump()));
  }
  if (offsets->back() > data.size()) {
    throw bad_input(
        "{} is truncated or damaged: tensor {} ends at offset {}, but the data ends at {}; "
        "fetch it again",
        origin, excerpt(name), offsets->back(), data.size());
  }
  StoredTensor tensor{entry["dtype"].get<std::string>(), *shape,
                      data.substr(offsets->front(), offsets->back() - offsets->front())};
  if (const auto type = parse_data_type(tensor.type);
      type && !takes_exactly(tensor.bytes.size(), *type, *shape)) {
    throw bad_input("{}: tensor {} is {} of shape {}, but its offsets span {} bytes", origin, excerpt(name),
                    tensor.type, describe_shape(*shape), tensor.bytes.size());
  }
  return tensor;
}

void refuse_overlaps(const Safetensors& contents, std::string_view origin) {
  std::multimap<const char*, const std::string*> by_start;
  for (const auto& [name, tensor] : contents.tensors) {
    if (!tensor.bytes.empty()) by_start.emplace(tensor.bytes.data(), &name);
  }
  const auto first = std::adjacent_find(by_start.begin(), by_start.end(), [&](const auto& a, const auto& b) {
    return a.first + contents.tensors.at(*a.second).bytes.size() > b.first;
  });
  if (first != by_start.end()) {
    throw bad_input("{}: the offsets of tensors {} and {} overlap", origin, excerpt(*first->second),
                    excerpt(*std::next(first)->second));
  }
}

}  // namespace

Safetensors parse_safetensors(std::string_view file, std::string_view origin) {
  const std::string_view text = header_of(file, origin);
  const std::string_view data = file.substr(sizeof(HeaderSize) + text.size());
  const Json header = parse_json(text, fmt::format("{}: the safetensors header", origin));
  if (!header.is_object()) throw bad_input("{}: the safetensors header is not a JSON object", origin);

  Safetensors contents;
  for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
    if (name != metadata_key) {
      contents.tensors.emplace(name, read_entry(name, entry, data, origin));
    } else if (entry.is_object()) {
      for (const auto& [key, value] : entry.get_ref<const Json::object_t&>()) {
        if (value.is_string()) contents.metadata.emplace(key, value.get<std::string>());
      }
    }
  }
  refuse_overlaps(contents, origin);
  return contents;
}

void write_safetensors(const std::filesystem::path& path, const Safetensors& contents) {
  Json header = Json::object();
  for (const auto& [key, value] : contents.metadata) header[metadata_key][key] = value;
  std::vector<std::string_view> pieces(2);
  std::size_t offset = 0;
  for (const auto& [name, tensor] : contents.tensors) {
    const std::size_t end = offset + tensor.bytes.size();
    header[name] = {{"dtype", tensor.type}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    pieces.push_back(tensor.bytes);
    offset = end;
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const HeaderSize size = text.size();
  pieces[0] = {reinterpret_cast<const char*>(&size), sizeof size};
  pieces[1] = text;
  Destination(path).write(pieces, Readers::owner);
}

std::string describe_shape(const std::vector<std::size_t>& shape) {
  std::string list;
  for (const std::size_t extent : shape) list += (list.empty() ? "" : ", ") + std::to_string(extent);
  return "[" + excerpt(list) + "]";
}

}  // namespace deltatune
