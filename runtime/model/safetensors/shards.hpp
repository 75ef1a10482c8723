#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/folder.hpp"
#include "runtime/model/safetensors/file.hpp"
#include "runtime/model/safetensors/fp8.hpp"
#include "runtime/support/mapped_file.hpp"

namespace deltatune {

inline constexpr const char* shard_index = "model.safetensors.index.json";
inline constexpr const char* lone_shard = "model.safetensors";

/// The safetensors files of a checkpoint folder. A file is mapped when a tensor in it is first asked for.
class Shards {
 public:
  /// Starts from the shard or the index that is `named`. If none is, a lone file wins over an index, as in
  /// transformers: saving a model in one file leaves an earlier index behind.
  Shards(Folder folder, const std::string& named, Quantisation quantisation = Quantisation::none);

  /// The file that says which tensors there are.
  [[nodiscard]] const std::filesystem::path& listing() const { return listing_; }
  [[nodiscard]] std::set<std::filesystem::path> files() const;

  [[nodiscard]] bool contains(const std::string& name) const { return shard_of_.contains(name); }

  const StoredTensor& stored(const std::string& name);

  /// Finds the tensor by its name, checks its rows and columns, and sets its type, data and scales. A stack
  /// of several matrices has their number as its first extent.
  void bind(Tensor& tensor, std::size_t matrices = 1);

  /// The tensors, listed or in a shard that is open, that nobody has bound.
  [[nodiscard]] std::set<std::string> unbound() const;

 private:
  struct Shard {
    MappedFile file;
    Safetensors contents;
  };

  void read_index();
  const Safetensors& open(const std::string& shard);

  Folder folder_;
  Quantisation quantisation_;
  std::filesystem::path listing_;
  std::map<std::string, std::string> shard_of_;
  std::map<std::string, Shard> opened_;
  std::set<std::string> bound_;
  std::vector<std::vector<float>> widened_;
};

}  // namespace deltatune
