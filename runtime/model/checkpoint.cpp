#include "runtime/model/checkpoint.hpp"

#include "runtime/model/gguf/model.hpp"
#include "runtime/model/gguf/parts.hpp"
#include "runtime/model/locate.hpp"
#include "runtime/model/safetensors/model.hpp"

namespace deltatune {

ModelShape read_shape(const std::string& model) {
  const auto found = locate_model(model);
  if (const auto* path = std::get_if<ConfigPath>(&found)) return shape_of_safetensors(*path);
  if (const auto* path = std::get_if<GgufPath>(&found)) return shape_of(open_gguf(*path));
  return std::get<ModelShape>(found);
}

Checkpoint open_checkpoint(const std::string& model) {
  const auto found = locate_model(model);
  if (const auto* path = std::get_if<ConfigPath>(&found)) return open_safetensors(*path);
  if (const auto* path = std::get_if<GgufPath>(&found)) return checkpoint_of(open_gguf(*path));
  return random_checkpoint(std::get<ModelShape>(found));
}

}  // namespace deltatune
