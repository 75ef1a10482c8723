#include "runtime/model/safetensors/shards.hpp"

#include <algorithm>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

/// Experts that are stored singly make for a hundred thousand names.
constexpr std::size_t max_index_bytes = 32 << 20;

/// Judges the name alone, since in a Hugging Face cache every file is a symlink that leaves the folder.
bool stays_inside(const fs::path& name) {
  return !name.empty() && name.is_relative() && name.native().find('\0') == std::string::npos &&
         std::find(name.begin(), name.end(), "..") == name.end();
}

/// A convolution's weight is stored as [channels, 1, taps].
std::vector<std::size_t> without_ones(std::vector<std::size_t> shape) {
  std::erase(shape, 1U);
  return shape;
}

std::string listing_name(const Folder& folder, const std::string& named) {
  if (!named.empty()) {
    if (stays_inside(named)) return named;
    throw bad_input("{}: the config's transformers_weights, {}, is outside the folder; give a file's name",
                    folder.path().string(), excerpt(named));
  }
  for (const char* name : {lone_shard, shard_index}) {
    if (folder.find(name)) return name;
  }
  throw bad_input("{} holds neither {} nor {}; download the whole checkpoint, in safetensors format",
                  folder.path().string(), shard_index, lone_shard);
}

}  // namespace

Shards::Shards(Folder folder, const std::string& named, Quantisation quantisation)
    : folder_(std::move(folder)), quantisation_(quantisation) {
  const std::string first = listing_name(folder_, named);
  listing_ = folder_.file(first);
  if (has_extension(first, ".json")) {
    read_index();
  } else {
    for (const auto& [name, tensor] : open(first).tensors) shard_of_.emplace(name, first);
  }
}

std::set<fs::path> Shards::files() const {
  std::set<std::string> names;
  for (const auto& [tensor, shard] : shard_of_) names.insert(shard);
  std::set<fs::path> files{listing_};
  for (const std::string& name : names) files.insert(folder_.file(name));
  return files;
}

void Shards::read_index() {
  const Json index = read_json(listing_, max_index_bytes);
  if (!index.contains("weight_map") || !index["weight_map"].is_object()) {
    throw bad_input("{}: the weight_map object is missing", listing_.string());
  }
  for (const auto& [name, shard] : index["weight_map"].get_ref<const Json::object_t&>()) {
    if (!shard.is_string() || !stays_inside(shard.get<std::string>())) {
      throw bad_input("{}: the shard {} of tensor {} is outside the checkpoint's folder; give a file's name",
                      listing_.string(), excerpt(shard.dump()), excerpt(name));
    }
    shard_of_.emplace(name, shard.get<std::string>());
  }
}

const Safetensors& Shards::open(const std::string& shard) {
  if (!opened_.contains(shard)) {
    const fs::path path = folder_.file(shard);
    const MappedFile file(path);
    opened_.emplace(shard, Shard{file, parse_safetensors(file.bytes(), path.string())});
  }
  return opened_.at(shard).contents;
}

const StoredTensor& Shards::stored(const std::string& name) {
  const auto missing_from = [&](const fs::path& path) {
    return bad_input("{}: tensor {} is missing; the files must come from one whole checkpoint", path.string(),
                     name);
  };
  if (!contains(name)) throw missing_from(listing_);
  const std::string& shard = shard_of_.at(name);
  const auto& tensors = open(shard).tensors;
  if (!tensors.contains(name)) throw missing_from(folder_.file(shard));
  return tensors.at(name);
}

void Shards::bind(Tensor& tensor, std::size_t matrices) {
  const StoredTensor& stored = this->stored(tensor.name);
  const fs::path path = folder_.file(shard_of_.at(tensor.name));
  const auto type = parse_data_type(stored.type);
  const bool is_fp8 = stored.type == fp8_type_name && quantisation_ != Quantisation::none;
  if (!type && !is_fp8) {
    throw bad_input(
        "{}: tensor {} is {}, but the config does not say that it is quantised so; use a release in BF16 or "
        "FP8",
        path.string(), tensor.name, excerpt(stored.type));
  }
  if (const auto shape = without_ones({matrices, tensor.rows / matrices, tensor.columns});
      shape != without_ones(stored.shape)) {
    throw bad_input("{}: tensor {} has shape {}, but the config calls for {}", path.string(), tensor.name,
                    describe_shape(stored.shape), describe_shape(shape));
  }
  if (is_fp8) {
    if (stored.bytes.size() != tensor.size())
      throw bad_input("{}: tensor {} has {} weights, but {} bytes", path.string(), tensor.name, tensor.size(),
                      stored.bytes.size());
    bound_.insert(bind_scales(*this, quantisation_, tensor, matrices));
  }
  tensor.type = type ? weight_type_of(*type) : WeightType::fp8;
  tensor.data = reinterpret_cast<const std::byte*>(stored.bytes.data());
  if (is_fp8) widened_.push_back(widen_if_narrow(tensor));
  bound_.insert(tensor.name);
}

std::set<std::string> Shards::unbound() const {
  std::set<std::string> names;
  for (const auto& [name, shard] : shard_of_) names.insert(name);
  for (const auto& [file, shard] : opened_) {
    for (const auto& [name, tensor] : shard.contents.tensors) names.insert(name);
  }
  for (const std::string& name : bound_) names.erase(name);
  if (quantisation_ != Quantisation::none) std::erase_if(names, is_activation_scale);
  return names;
}

}  // namespace deltatune
