#pragma once

#include <deque>

#include "runtime/model/safetensors/file.hpp"
#include "runtime/support/data_type.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/mapped_file.hpp"

namespace deltatune {

enum class ScalesBy { tile, row, matrix };

/// A test model with its projections in FP8, and a twin with exactly the same values in F32. It shares no
/// code with the loader's decoding.
class Fp8Copy {
 public:
  Fp8Copy(const std::filesystem::path& model, ScalesBy by);

  /// Each makes the folder, and returns its name.
  [[nodiscard]] std::string save(const std::filesystem::path& folder) const;
  [[nodiscard]] std::string save_exact(const std::filesystem::path& folder) const;

  Json config;
  Safetensors quantised, exact;

 private:
  void quantise(const std::string& name, StoredTensor& tensor);
  std::string_view keep(const std::vector<float>& values, DataType type);

  ScalesBy by_;
  MappedFile file_;
  std::deque<std::string> kept_;
};

}  // namespace deltatune
