#include "runtime/model/gguf/file.hpp"

#include <algorithm>
#include <bit>

#include "runtime/model/gguf/cursor.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr std::uint32_t known_version = 3;
constexpr std::size_t max_keys = 1 << 12;
constexpr std::size_t max_tensors = 1 << 15;
constexpr std::size_t max_list_entries = 1 << 21;  ///< In all lists together.
constexpr std::uint32_t max_dimensions = 4;

enum class ValueType : std::uint32_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  string,
  list,
  u64,
  i64,
  f64
};

class GgufParser {
 public:
  GgufParser(std::string_view file, std::string origin)
      : file_(file), gguf_{std::move(origin)}, cursor_(file, gguf_.origin) {}

  Gguf parse() && {
    read_version();
    const std::size_t tensors = cursor_.count("tensors", max_tensors);
    const std::size_t keys = cursor_.count("keys", max_keys);
    for (std::size_t i = 0; i < keys; ++i) read_key();
    for (std::size_t i = 0; i < tensors; ++i) read_tensor();
    place_tensors();
    return std::move(gguf_);
  }

 private:
  void read_version() {
    refuse_lfs_pointer(file_, gguf_.origin);
    if (!std::string_view("GGUF").starts_with(file_.substr(0, 4))) {
      throw bad_input(
          "{} is not a model: it begins '{}', not 'GGUF'; give a GGUF file, or the folder that holds "
          "config.json "
          "and the safetensors files",
          gguf_.origin, excerpt(file_, 16));
    }
    cursor_.number<std::uint32_t>();
    const auto version = cursor_.number<std::uint32_t>();
    if (version == known_version << 24)
      throw bad_input("{} is big-endian; use a little-endian file", gguf_.origin);
    if (version != known_version) {
      throw bad_input("{} has GGUF version {}, and only {} is supported", gguf_.origin, version,
                      known_version);
    }
  }

  void read_key() {
    const std::string_view key = cursor_.string();
    if (gguf_.metadata.contains(key) || gguf_.string_lists.contains(key)) {
      throw cursor_.damaged(fmt::format("the key {} stands twice", excerpt(key)));
    }
    const auto type = cursor_.number<ValueType>();
    if (type != ValueType::list) {
      gguf_.metadata[std::string(key)] = read_value(type, key);
      return;
    }
    const auto entry_type = cursor_.number<ValueType>();
    const std::size_t count = cursor_.count("entries in " + excerpt(key), entries_left_);
    entries_left_ -= count;
    if (entry_type == ValueType::string) {
      std::generate_n(std::back_inserter(gguf_.string_lists[key]), count, [&] { return cursor_.string(); });
    } else {
      Json& list = gguf_.metadata[std::string(key)] = Json::array();
      std::generate_n(std::back_inserter(list), count, [&] { return read_value(entry_type, key); });
    }
  }

  Json read_value(ValueType type, std::string_view key) {
    // clang-format off
    switch (type) {
      case ValueType::u8: return cursor_.number<std::uint8_t>();
      case ValueType::i8: return cursor_.number<std::int8_t>();
      case ValueType::u16: return cursor_.number<std::uint16_t>();
      case ValueType::i16: return cursor_.number<std::int16_t>();
      case ValueType::u32: return cursor_.number<std::uint32_t>();
      case ValueType::i32: return cursor_.number<std::int32_t>();
      case ValueType::u64: return cursor_.number<std::uint64_t>();
      case ValueType::i64: return cursor_.number<std::int64_t>();
      case ValueType::f32: return cursor_.number<float>();
      case ValueType::f64: return cursor_.number<double>();
      case ValueType::boolean: return cursor_.number<std::uint8_t>() != 0;
      case ValueType::string: return cursor_.string();
      case ValueType::list: throw bad_input("{}: {} is a list of lists, which is not supported", gguf_.origin, excerpt(key));
    }
    // clang-format on
    throw cursor_.damaged(
        fmt::format("{} has the unknown value type {}", excerpt(key), static_cast<std::uint32_t>(type)));
  }

  void read_tensor() {
    const std::string_view name = cursor_.string();
    GgufTensor tensor;
    const auto dimensions = cursor_.number<std::uint32_t>();
    if (dimensions > max_dimensions) throw damaged(name, fmt::format("has {} dimensions", dimensions));
    for (std::uint32_t i = 0; i < dimensions; ++i) {
      const auto extent = cursor_.number<std::uint64_t>();
      // Far more weights than any file holds, yet too few for their bytes to overflow.
      constexpr std::size_t max_weights = std::size_t{1} << 48;
      if (extent == 0 || extent > max_weights / (tensor.rows * tensor.columns)) {
        throw damaged(name, fmt::format("has a dimension of {}", extent));
      }
      (i == 0 ? tensor.columns : tensor.rows) *= extent;
    }
    tensor.type_id = cursor_.number<std::uint32_t>();
    for (const WeightType type : all_weight_types) {
      if (is_in_gguf(type) && tensor.type_id == static_cast<std::uint32_t>(type)) tensor.type = type;
    }
    if (tensor.type && tensor.columns % block_size(*tensor.type).weights != 0) {
      throw damaged(name, fmt::format("has rows of {}, which are not whole blocks of {}", tensor.columns,
                                      name_of(*tensor.type)));
    }
    if (!gguf_.tensors.emplace(name, tensor).second) throw damaged(name, "stands twice");
    by_offset_.emplace(cursor_.number<std::uint64_t>(), name);
  }

  void place_tensors() {
    constexpr const char* key = "general.alignment";
    const std::size_t alignment = gguf_.fields().size(key, 1 << 24, 32);
    if (!std::has_single_bit(alignment)) throw gguf_.fields().refusal(key, "it must be a power of two");
    const std::size_t start = (cursor_.position() + alignment - 1) / alignment * alignment;
    const std::string_view data = file_.substr(std::min(start, file_.size()));

    std::size_t taken = 0;
    for (const auto& [offset, name] : by_offset_) {
      GgufTensor& tensor = gguf_.tensors.at(name);
      const std::size_t bytes = tensor.type ? bytes_of(*tensor.type, tensor.rows * tensor.columns) : 0;
      if (offset > data.size() || bytes > data.size() - offset) {
        throw damaged(name, fmt::format("takes {} bytes from offset {}, but the data ends at {}", bytes,
                                        offset, data.size()));
      }
      if (offset < taken) throw damaged(name, "overlaps another");
      if (offset % alignment != 0) throw damaged(name, fmt::format("has the misaligned offset {}", offset));
      tensor.bytes = data.substr(offset, bytes);
      taken = offset + bytes;
    }
  }

  [[nodiscard]] Error damaged(std::string_view tensor, std::string_view sign) const {
    return cursor_.damaged(fmt::format("tensor {} {}", excerpt(tensor), sign));
  }

  std::string_view file_;
  Gguf gguf_;
  HeaderCursor cursor_;
  std::size_t entries_left_ = max_list_entries;
  std::multimap<std::uint64_t, std::string_view> by_offset_;
};

}  // namespace

Gguf parse_gguf(std::string_view file, std::string origin) {
  return GgufParser(file, std::move(origin)).parse();
}

}  // namespace deltatune
