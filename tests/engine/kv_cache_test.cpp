// The 8-bit KV cache: its format, and how it moves between devices and formats.
#include <gmock/gmock.h>

#include <cmath>

#include "runtime/reference/cpu_backend.hpp"
#include "tests/engine/engine_test.hpp"
#include "tuner/workloads/device_data.hpp"

namespace deltatune {
namespace {

std::vector<float> kv_values(const Snapshot& snapshot) {
  const KvFormat& format = snapshot.kv_format;
  std::vector<float> values(snapshot.kv.size() / format.row_bytes() * format.channels);
  format.decode(snapshot.kv.data(), values);
  return values;
}

std::vector<std::byte> quantised_row(const std::vector<float>& values) {
  const KvFormat format{values.size(), std::nullopt};
  std::vector<std::byte> row(format.row_bytes());
  format.encode(values, row.data());
  return row;
}

TEST(QuantisedRows, AreCodesAndThenAScaleForEachGroup) {
  std::vector<float> values(34);
  values[0] = -254, values[1] = 5.2F, values[33] = 63.5F;
  std::vector<std::byte> expected(38, std::byte{128});
  expected[0] = std::byte{1}, expected[1] = std::byte{131}, expected[33] = std::byte{255};
  narrow(std::array{2.0F, 0.5F}, DataType::f16, &expected[34]);
  EXPECT_EQ(quantised_row(values), expected);
}

TEST(QuantisedRows, ErrByHalfAStepOfTheirOwnGroup) {
  for (const float size : {0.0F, 1e-7F, 1e-4F, 1.0F, 1e6F}) {
    std::vector<float> values = noise(1, 64), decoded(64);
    for (float& value : values) value *= size;
    values.back() = 8e6F;
    KvFormat{64, std::nullopt}.decode(quantised_row(values).data(), decoded);
    float largest = 0;
    for (int i = 0; i < 32; ++i) largest = std::max(largest, std::abs(values[i]));
    // A subnormal scale may itself be off by half of F16's smallest step.
    for (int i = 0; i < 32; ++i) EXPECT_NEAR(decoded[i], values[i], largest / 253 + 127 * 0x1p-25) << size;
  }
}

TEST(QuantisedRows, DoNotHideWhatIsNotFinite) {
  const KvFormat format{3, std::nullopt};
  EXPECT_TRUE(format.all_finite(quantised_row({1, 2, 3})));
  for (const float value : {NAN, INFINITY, 1e7F})
    EXPECT_FALSE(format.all_finite(quantised_row({1, value, 3})));
}

class QuantisedCache : public EngineTest {
 protected:
  [[nodiscard]] std::unique_ptr<Backend> on_the_cpu(int bits) const {
    return make_cpu_backend(checkpoint_, 0, HostMemory::unlimited, bits);
  }

  static std::unique_ptr<SequenceState> after_a_prompt(Backend& backend) {
    auto sequence = backend.start(100, nullptr);
    sequence->append(prompt(19));
    return sequence;
  }

  Checkpoint checkpoint_ = random_checkpoint(other_shape());
};

TEST_P(QuantisedCache, HoldsWhatTheCpusHolds) {
  const auto card = engine(checkpoint_), cpu = on_the_cpu(8);
  const Snapshot ours = after_a_prompt(*card)->snapshot(), expected = after_a_prompt(*cpu)->snapshot();
  EXPECT_EQ(ours.kv_format, expected.kv_format);
  EXPECT_EQ(card->memory().per_token, 2 * 272);
  EXPECT_LE(relative_distance(kv_values(ours), kv_values(expected)), 0.01);
}

TEST_P(QuantisedCache, MovesToOtherFormatsAndBack) {
  const auto card = engine(checkpoint_), cpu = on_the_cpu(16);
  const auto ours = after_a_prompt(*card), exact = after_a_prompt(*cpu);
  const auto moved_in = card->start(100, nullptr), moved_out = cpu->start(100, nullptr);
  moved_in->restore(exact->snapshot());
  moved_out->restore(ours->snapshot());
  EXPECT_EQ(kv_values(moved_out->snapshot()), kv_values(ours->snapshot()));
  for (SequenceState* sequence : {ours.get(), exact.get(), moved_in.get(), moved_out.get()})
    sequence->append(prompt(1));
  for (SequenceState* sequence : {ours.get(), moved_in.get(), moved_out.get()})
    EXPECT_LE(relative_distance(sequence->logits(), exact->logits()), tolerance());
}

TEST_P(QuantisedCache, IsViewedInTheCardsOwnType) {
  const auto card = engine(checkpoint_);
  const auto sequence = after_a_prompt(*card);
  const std::vector<float> expected = kv_values(sequence->snapshot());
  const Buffer dense = gather_kv(*sequence, sequence->length());
  const DeviceSpan view{&device(), target().half_type(), dense.get(), expected.size()};
  EXPECT_LE(relative_distance(gather({&view, 1}), expected), 0x1p-8);
}

const std::vector<Bench> quantised_cache{{.sm = 90, .settings = {"kv_bits=8"}, .title = "kv8"}};
INSTANTIATE_TEST_SUITE_P(Simulated, QuantisedCache, testing::ValuesIn(quantised_cache), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, QuantisedCache, testing::ValuesIn(on_the_gpu(quantised_cache)), OnDevice::name);

}  // namespace
}  // namespace deltatune
