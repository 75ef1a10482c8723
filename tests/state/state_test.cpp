#include "runtime/model/layout.hpp"
#include "runtime/model/safetensors.hpp"
#include "runtime/reference/cpu_backend.hpp"
#include "runtime/state/fingerprint.hpp"
#include "runtime/state/state_file.hpp"
#include "runtime/support/files.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/reference/expected.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

constexpr const char* odd_model = DELTATUNE_TEST_DATA "/odd-model";

/// Gives the tensor F32 values of its own, for a test to change.
std::vector<float> detach(Tensor& tensor) {
  std::vector<float> values = tensor.values();
  tensor.type = WeightType::f32;
  tensor.data = std::as_bytes(std::span(values)).data();
  return values;
}

TEST(Fingerprint, FollowsValuesAndNotTheirStorage) {
  Checkpoint model = open_checkpoint(odd_model);
  const std::string original = fingerprint_of(model);
  for (Tensor* tensor : tensors_of(model)) {
    const Tensor stored = *tensor;
    std::vector<float> values = detach(*tensor);
    EXPECT_EQ(fingerprint_of(model), original);
    values[values.size() / 2] += 1e-3F;
    EXPECT_NE(fingerprint_of(model), original) << tensor->name;
    *tensor = stored;
  }
  model.shape.rope_theta *= 2;
  EXPECT_NE(fingerprint_of(model), original);
}

TEST(Fingerprint, SamplesALargeTensorToItsEnd) {
  ModelShape shape = read_shape(odd_model);
  shape.vocabulary = 60000;
  Checkpoint model = random_checkpoint(shape);
  std::vector<float> values = detach(model.head);
  const std::string original = fingerprint_of(model);
  values.back() += 1;
  EXPECT_NE(fingerprint_of(model), original);
}

/// The fixture holds the first 12 tokens of the odd model's second case.
class StateFile : public testing::Test {
 protected:
  [[nodiscard]] Snapshot parse(std::string_view file) const {
    return parse_state(file, "saved.state", model.shape, fingerprint);
  }

  const Checkpoint model = open_checkpoint(odd_model);
  const std::string fingerprint = fingerprint_of(model);
  const std::string fixture = read_file(DELTATUNE_TEST_DATA "/states/version-1.safetensors", 1 << 20);
  Sandbox box;
};

TEST_F(StateFile, Version1StillContinues) {
  const ExpectedCase expected = expected_cases(odd_model)[1];
  const auto backend = make_cpu_backend(model);
  const auto sequence = backend->start(19, nullptr);
  EXPECT_EQ(parse_state_length(fixture, "fixture"), 12);
  sequence->restore(parse(fixture));
  sequence->append(std::span(expected.ids).subspan(12));
  EXPECT_LE(relative_distance(sequence->logits(), expected.last_logits), 1e-4);
}

TEST_F(StateFile, KeepsTheCacheInItsOwnType) {
  Snapshot half = parse(fixture);
  half.kv_type = DataType::bf16;
  half.kv.resize(half.kv.size() / 2);
  write_state(box.path("half"), half, model.shape, fingerprint);
  const Snapshot again = parse(box.read("half"));
  EXPECT_EQ(again.kv_type, DataType::bf16);
  EXPECT_EQ(again.kv, half.kv);
}

TEST_F(StateFile, NoticesAFlippedBitOrACutAnywhere) {
  const std::size_t header_end = fixture.find("}}") + 2;
  for (std::size_t at = 0; at < fixture.size(); at += at < header_end ? 1 : 37) {
    std::string damaged = fixture;
    damaged[at] ^= 1;
    EXPECT_TRUE(refuses([&] { (void)parse(damaged); }, {"saved.state"})) << at;
    EXPECT_TRUE(refuses([&] { (void)parse(fixture.substr(0, at)); }, {"saved.state"})) << at;
  }
}

TEST_F(StateFile, RefusesAnotherModelsState) {
  EXPECT_TRUE(refuses([&] { parse_state(fixture, "saved.state", model.shape, "0123"); }, {"another model"}));
}

TEST_F(StateFile, NeitherReadsNorReplacesANewerStateOrWeights) {
  Safetensors newer = parse_safetensors(fixture, "fixture");
  newer.metadata["format_version"] = "2";
  write_safetensors(box.path("newer"), newer);
  std::filesystem::copy_file(std::filesystem::path(model.origin) / "half.safetensors", box.path("weights"));
  EXPECT_TRUE(refuses([&] { (void)parse(box.read("newer")); }, {"format_version is 2", "upgrade"}));
  EXPECT_TRUE(refuses([&] { (void)parse(box.read("weights")); }, {"not a saved state"}));

  for (const char* name : {"newer", "weights"}) {
    const std::string before = box.read(name);
    EXPECT_TRUE(
        refuses([&] { write_state(box.path(name), parse(fixture), model.shape, fingerprint); }, {name}));
    EXPECT_EQ(box.read(name), before);
  }
}

}  // namespace
}  // namespace deltatune
