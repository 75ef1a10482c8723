#include "tests/model/fp8_copy.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>

namespace deltatune {
namespace {

std::string save_model(const std::filesystem::path& folder, const Safetensors& weights,
                       const Json& settings) {
  std::filesystem::create_directories(folder);
  write_safetensors(folder / "model.safetensors", weights);
  std::ofstream(folder / "config.json") << settings;
  return folder;
}

/// E4M3's values from 0 to 448, by code.
std::vector<float> magnitudes() {
  std::vector<float> values(127);
  for (int code = 0; code < 127; ++code)
    values[code] = std::ldexp(static_cast<float>(code % 8 + (code < 8 ? 0 : 8)), std::max(code / 8, 1) - 10);
  return values;
}

}  // namespace

Fp8Copy::Fp8Copy(const std::filesystem::path& model, ScalesBy by)
    : config(read_json(model / "config.json")),
      by_(by),
      file_(model / "model.safetensors-00001-of-00001.safetensors") {
  exact = quantised = parse_safetensors(file_.bytes(), "the test model");
  for (auto& [name, tensor] : exact.tensors) {
    const bool is_projection = name.find("_proj") != std::string::npos && !name.ends_with("_a.weight") &&
                               !name.ends_with("_b.weight");
    if (is_projection) quantise(name, tensor);
  }
  config["quantization_config"] = Json::parse(
      by == ScalesBy::tile ? R"({"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic",
                                   "weight_block_size": [128, 128]})"
                           : R"({"quant_method": "compressed-tensors", "format": "float-quantized",
                                   "config_groups": {"group_0": {"weights": {"type": "float", "num_bits": 8}}}})");
}

std::string Fp8Copy::save(const std::filesystem::path& folder) const {
  return save_model(folder, quantised, config);
}

std::string Fp8Copy::save_exact(const std::filesystem::path& folder) const {
  Json plain = config;
  plain.erase("quantization_config");
  return save_model(folder, exact, plain);
}

/// Rounds away from zero, which serves as well as to nearest.
void Fp8Copy::quantise(const std::string& name, StoredTensor& tensor) {
  const DataType type = parse_data_type(tensor.type).value();
  std::vector<float> values(tensor.bytes.size() / size_of(type));
  widen(type, tensor.bytes.data(), values);
  const std::size_t columns = tensor.shape.back(), rows = tensor.shape.at(tensor.shape.size() - 2);
  const std::size_t tile_rows = by_ == ScalesBy::tile ? 128 : by_ == ScalesBy::row ? 1 : rows;
  const std::size_t tile_columns = by_ == ScalesBy::tile ? std::min<std::size_t>(128, columns) : columns;
  const std::size_t down = (rows - 1) / tile_rows + 1, across = columns / tile_columns;
  const auto tile_of = [&](std::size_t i) {
    const std::size_t row = i / columns;
    return (row / rows * down + row % rows / tile_rows) * across + i % columns / tile_columns;
  };

  std::vector<float> scales(tile_of(values.size() - 1) + 1, 1e-9F);
  for (std::size_t i = 0; i < values.size(); ++i)
    scales[tile_of(i)] = std::max(scales[tile_of(i)], std::abs(values[i]) / 440);
  const DataType scale_type = by_ == ScalesBy::matrix ? DataType::f32 : DataType::bf16;
  const std::string_view stored_scales = keep(scales, scale_type);
  widen(scale_type, stored_scales.data(), scales);

  const std::vector<float> levels = magnitudes();
  std::string& codes = kept_.emplace_back(values.size(), '\0');
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto level = std::ranges::lower_bound(levels, std::abs(values[i]) / scales[tile_of(i)]);
    codes[i] = static_cast<char>(level - levels.begin() + (values[i] < 0 ? 128 : 0));
    values[i] = std::copysign(*level * scales[tile_of(i)], values[i]);
  }

  std::vector<std::size_t> scale_shape(tensor.shape.begin(), tensor.shape.end() - 2);
  scale_shape.push_back(down);
  if (by_ != ScalesBy::matrix) scale_shape.push_back(across);
  quantised.tensors[name] = {"F8_E4M3", tensor.shape, codes};
  quantised.tensors[name + (by_ == ScalesBy::tile ? "_scale_inv" : "_scale")] = {
      std::string(name_of(scale_type)), scale_shape, stored_scales};
  tensor = {"F32", tensor.shape, keep(values, DataType::f32)};
}

std::string_view Fp8Copy::keep(const std::vector<float>& values, DataType type) {
  std::string& bytes = kept_.emplace_back(values.size() * size_of(type), '\0');
  narrow(values, type, bytes.data());
  return bytes;
}

}  // namespace deltatune
