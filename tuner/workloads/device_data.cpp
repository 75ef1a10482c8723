#include "tuner/workloads/device_data.hpp"

#include <algorithm>
#include <random>
#include <utility>

namespace deltatune {

std::vector<float> noise(std::uint32_t seed, std::size_t count, float deviation, float mean) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> gaussian(mean, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = gaussian(generator);
  return values;
}

std::vector<std::int32_t> random_ids(int count, int vocabulary) {
  std::mt19937 generator(count);
  std::vector<std::int32_t> ids(count);
  for (std::int32_t& id : ids) id = static_cast<std::int32_t>(generator() % vocabulary);
  return ids;
}

std::vector<float> gather(std::span<const DeviceSpan> spans) {
  constexpr std::ptrdiff_t close = 16 << 10;
  const auto end_of = [](const DeviceSpan& span) { return span.data + span.count * size_of(span.type); };
  std::vector<float> values;
  std::vector<std::byte> bytes;
  while (!spans.empty()) {
    std::size_t count = 1;
    while (count < spans.size() && spans[count].data - end_of(spans[count - 1]) <= close) ++count;
    bytes.resize(end_of(spans[count - 1]) - spans[0].data);
    spans[0].device->download(bytes.data(), spans[0].data, bytes.size());
    for (const DeviceSpan& span : spans.first(count)) {
      values.resize(values.size() + span.count);
      widen(span.type, &bytes[span.data - spans[0].data], std::span(values).last(span.count));
    }
    spans = spans.subspan(count);
  }
  return values;
}

void DeviceSpan::tile(std::span<const float> pattern) const {
  pattern = pattern.first(std::min(count, pattern.size()));
  std::vector<std::byte> bytes(pattern.size() * size_of(type));
  narrow(pattern, type, bytes.data());
  tile_bytes(bytes);
}

void DeviceSpan::tile_bytes(std::span<const std::byte> pattern) const {
  const std::size_t all = count * size_of(type);
  std::size_t filled = std::min(all, pattern.size());
  device->upload(data, pattern.data(), filled);
  for (; filled < all; filled *= 2) device->copy(data + filled, data, std::min(filled, all - filled));
}

void DeviceSpan::zero() const {
  if (count > 0) device->fill(data, 0, count * size_of(type));
}

void DeviceSpan::poison() const { device->fill(data, 0xff, count * size_of(type)); }

Pattern::Pattern(DataType type, std::vector<float> values) : type_(type), values_(std::move(values)) {
  std::vector<std::byte> bytes(values_.size() * size_of(type));
  narrow(values_, type, bytes.data());
  widen(type, bytes.data(), values_);
}

std::vector<double> Pattern::run(std::size_t first, std::size_t count) const {
  std::vector<double> result(count);
  std::size_t index = first % values_.size();
  for (double& value : result) {
    value = values_[index];
    if (++index == values_.size()) index = 0;
  }
  return result;
}

}  // namespace deltatune
