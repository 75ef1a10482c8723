#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/model/config_fields.hpp"
#include "runtime/model/weight_type.hpp"
#include "runtime/support/mapped_file.hpp"

namespace deltatune {

struct GgufTensor {
  std::uint32_t type_id = 0;
  std::optional<WeightType> type;  ///< Without one, the tensor's size is unknown and `bytes` is empty.
  std::size_t rows = 1, columns = 1;
  std::string_view bytes;
};

/// The contents of a GGUF file.
struct Gguf {
  std::string origin;
  Json metadata = Json::object();  ///< All but the lists of strings, which are most of it.
  std::map<std::string_view, std::vector<std::string_view>> string_lists;
  std::map<std::string_view, GgufTensor> tensors;
  std::vector<MappedFile> files;  ///< What the views point into, unless that belongs to someone else.

  [[nodiscard]] ConfigFields fields() const { return {{&metadata}, origin}; }
};

/// Every tensor lies within `file`, and no two overlap. Errors are bad input and begin with `origin`.
Gguf parse_gguf(std::string_view file, std::string origin);

}  // namespace deltatune
