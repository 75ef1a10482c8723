#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace deltatune {

struct StoredTensor {
  std::string type;  ///< As the file spells it. For a DataType, `bytes` has been checked against `shape`.
  std::vector<std::size_t> shape;
  std::string_view bytes;
};

/// The contents of a safetensors file. The tensors' bytes belong to someone else.
struct Safetensors {
  std::map<std::string, std::string> metadata;
  std::map<std::string, StoredTensor> tensors;
};

/// Every tensor lies within `file`, and no two overlap. Errors are bad input and begin with `origin`.
Safetensors parse_safetensors(std::string_view file, std::string_view origin);

/// Atomically. A new file is for its owner alone.
void write_safetensors(const std::filesystem::path& path, const Safetensors& contents);

/// Such as "[768, 1, 4]".
std::string describe_shape(const std::vector<std::size_t>& shape);

}  // namespace deltatune
