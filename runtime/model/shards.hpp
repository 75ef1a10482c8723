#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/safetensors.hpp"
#include "runtime/support/mapped_file.hpp"

namespace deltatune {

/// The safetensors files of a checkpoint folder. A file is mapped when a tensor in it is first asked for.
class Shards {
 public:
  explicit Shards(std::filesystem::path folder);

  [[nodiscard]] bool contains(const std::string& name) const { return shard_of_.contains(name); }

  /// Finds the tensor by its name, checks its rows and columns, and sets its type and data.
  void bind(Tensor& tensor);

 private:
  struct Shard {
    MappedFile file;
    Safetensors contents;
  };

  void read_index();
  const Safetensors& open(const std::string& shard);

  std::filesystem::path folder_;
  std::filesystem::path listing_;  ///< The file that says which tensors there are.
  std::map<std::string, std::string> shard_of_;
  std::map<std::string, Shard> opened_;
};

}  // namespace deltatune
