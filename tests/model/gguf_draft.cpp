#include "tests/model/gguf_draft.hpp"

#include "runtime/model/gguf/parts.hpp"

namespace deltatune {
namespace {

template <class Number>
void put(std::string& file, Number number) {
  file.append(reinterpret_cast<const char*>(&number), sizeof number);
}

std::uint32_t value_type_of(const Json& value) {
  if (value.is_array()) return 9;
  if (value.is_string()) return 8;
  if (value.is_boolean()) return 7;
  return value.is_number_float() ? 6 : 5;
}

void put_value(std::string& file, const Json& value) {
  if (value.is_array()) {
    put(file, value_type_of(value.at(0)));
    put<std::uint64_t>(file, value.size());
    for (const Json& entry : value) put_value(file, entry);
  } else if (value.is_string()) {
    put<std::uint64_t>(file, value.get<std::string>().size());
    file += value.get<std::string>();
  } else if (value.is_boolean()) {
    put<bool>(file, value);
  } else if (value.is_number_float()) {
    put<float>(file, value);
  } else {
    put<std::int32_t>(file, value);
  }
}

void align(std::string& file) { file.resize((file.size() + 31) / 32 * 32); }

}  // namespace

GgufDraft GgufDraft::read(const std::string& path) {
  const Gguf gguf = open_gguf(path);
  GgufDraft draft;
  draft.metadata = gguf.metadata;
  for (const auto& [key, list] : gguf.string_lists) draft.metadata[std::string(key)] = list;
  for (const auto& [name, tensor] : gguf.tensors) {
    draft.tensors[std::string(name)] = {tensor.type_id, tensor.rows, tensor.columns,
                                        std::string(tensor.bytes)};
  }
  return draft;
}

void GgufDraft::stack(const std::string& name, std::initializer_list<std::string> parts) {
  Entry& whole = tensors[name];
  for (const std::string& part_name : parts) {
    const Entry& part = tensors.at(part_name);
    whole = {part.type, whole.rows + part.rows, part.columns, whole.bytes + part.bytes};
    tensors.erase(part_name);
  }
}

std::string GgufDraft::bytes() const {
  std::string file = "GGUF", data;
  put<std::uint32_t>(file, 3);
  put<std::uint64_t>(file, tensors.size());
  put<std::uint64_t>(file, metadata.size());
  for (const auto& [key, value] : metadata.items()) {
    put_value(file, key);
    put(file, value_type_of(value));
    put_value(file, value);
  }
  for (const auto& [name, tensor] : tensors) {
    align(data);
    put_value(file, name);
    put<std::uint32_t>(file, 2);
    put(file, tensor.columns);
    put(file, tensor.rows);
    put(file, tensor.type);
    put<std::uint64_t>(file, data.size());
    data += tensor.bytes;
  }
  align(file);
  return file + data;
}

}  // namespace deltatune
