#include <cmath>

#include "runtime/model/layout.hpp"
#include "runtime/model/safetensors/file.hpp"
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

std::string fingerprint_of(const Checkpoint& model) { return Fingerprint(model).whole(); }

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

TEST(Fingerprint, SeesEveryRowOfALargeTensor) {
  ModelShape shape = read_shape(odd_model);
  shape.vocabulary = 60000;
  Checkpoint model = random_checkpoint(shape);
  std::vector<float> values = detach(model.embedding);
  for (const std::size_t row : {100, 255, 256, 31234, 59999}) {
    const std::string before = fingerprint_of(model);
    values[(row + 1) * shape.hidden - 1] += 1;
    EXPECT_NE(fingerprint_of(model), before) << row;
  }
}

TEST(Fingerprint, SeesEveryBlockOfAQuantisedTensor) {
  Checkpoint model = open_checkpoint(DELTATUNE_TEST_DATA "/tiny-gguf/grouped-Q4_K_M.gguf");
  EXPECT_EQ(fingerprint_of(model), "a47151eb33a08500");  // Saved states hold it.
  Tensor& matrix = model.layers.back().down;
  std::vector<std::byte> blocks(matrix.data, matrix.row(matrix.rows - 1) + matrix.row_bytes());
  matrix.data = blocks.data();
  const std::string before = fingerprint_of(model);
  blocks.back() ^= std::byte{1};
  EXPECT_NE(fingerprint_of(model), before);
}

/// Each fixture holds the first 12 tokens of the odd model's second case.
class StateFile : public testing::TestWithParam<int> {
 protected:
  [[nodiscard]] SavedState parse(std::string_view file) const {
    return parse_state(file, "saved.state", model.shape, fingerprint);
  }

  const Checkpoint model = open_checkpoint(odd_model);
  const Fingerprint fingerprint{model};
  const std::string fixture = read_file(
      DELTATUNE_TEST_DATA "/states/version-" + std::to_string(GetParam()) + ".safetensors", 1 << 20);
  Sandbox box;
};

TEST_P(StateFile, StillContinues) {
  const ExpectedCase expected = expected_cases(odd_model)[1];
  const auto backend = make_cpu_backend(model);
  const auto sequence = backend->start(19, nullptr);
  EXPECT_EQ(parse_state_length(fixture, "fixture"), 12);
  const SavedState saved = parse(fixture);
  EXPECT_EQ(saved.tokens,
            std::vector(expected.ids.begin(), expected.ids.begin() + (GetParam() == 1 ? 0 : 12)));
  sequence->restore(saved.snapshot);
  sequence->append(std::span(expected.ids).subspan(12));
  EXPECT_LE(relative_distance(sequence->logits(), expected.last_logits), 1e-4);
}

TEST_P(StateFile, KeepsTheCacheInItsOwnType) {
  SavedState half = parse(fixture);
  const std::vector<std::byte> kv(half.snapshot.kv.size() / 2, std::byte{0x3f});
  half.snapshot.kv_format.type = DataType::bf16;
  half.snapshot.kv = kv;
  write_state(box.path("half"), half, model.shape, fingerprint);
  const SavedState again = read_state(box.path("half"), model.shape, fingerprint);
  EXPECT_EQ(again.snapshot.kv_format.type, DataType::bf16);
  EXPECT_TRUE(std::ranges::equal(again.snapshot.kv, kv));
  EXPECT_EQ(again.tokens, half.tokens);
}

TEST_P(StateFile, IsForItsOwnerAloneUnlessItReplacesAnother) {
  namespace fs = std::filesystem;
  constexpr fs::perms own = fs::perms::owner_read | fs::perms::owner_write,
                      shared = own | fs::perms::group_read;
  write_state(box.path("state"), parse(fixture), model.shape, fingerprint);
  EXPECT_EQ(fs::status(box.path("state")).permissions(), own);
  fs::permissions(box.path("state"), shared);
  write_state(box.path("state"), parse(fixture), model.shape, fingerprint);
  EXPECT_EQ(fs::status(box.path("state")).permissions(), shared);
}

TEST_P(StateFile, RefusesValuesThatNoSequenceHolds) {
  const auto refused = [&](const std::function<void(SavedState&)>& spoil, std::string_view cause) {
    SavedState saved = parse(fixture);
    spoil(saved);
    write_state(box.path("spoilt"), saved, model.shape, fingerprint);
    return refuses([&] { (void)parse(box.read("spoilt")); }, {"damaged", cause});
  };
  std::vector<float> kv(parse(fixture).snapshot.kv.size() / sizeof(float));
  kv.back() = INFINITY;
  EXPECT_TRUE(refused([&](SavedState& saved) { saved.snapshot.kv = std::as_bytes(std::span(kv)); },
                      "kv is not finite"));
  EXPECT_TRUE(refused([](SavedState& saved) { saved.snapshot.logits[5] = NAN; }, "logits is not finite"));
  EXPECT_TRUE(refused([&](SavedState& saved) { saved.tokens = {model.shape.vocabulary}; }, "token id"));
  EXPECT_TRUE(refused([](SavedState& saved) { saved.tokens.resize(13); }, "tokens is I32 of shape [13]"));
}

TEST_P(StateFile, NoticesAFlippedBitOrACutAnywhere) {
  const std::size_t header_end = fixture.find("}}") + 2;
  for (std::size_t at = 0; at < fixture.size(); at += at < header_end ? 1 : 37) {
    std::string damaged = fixture;
    damaged[at] ^= 1;
    EXPECT_TRUE(refuses([&] { (void)parse(damaged); }, {"saved.state"})) << at;
    EXPECT_TRUE(refuses([&] { (void)parse(fixture.substr(0, at)); }, {"saved.state"})) << at;
  }
}

TEST_P(StateFile, RefusesAnotherModelsState) {
  const Fingerprint other(random_checkpoint(model.shape));
  EXPECT_TRUE(refuses([&] { parse_state(fixture, "saved.state", model.shape, other); }, {"another model"}));
}

TEST_P(StateFile, NeitherReadsNorReplacesANewerStateOrWeights) {
  Safetensors newer = parse_safetensors(fixture, "fixture");
  newer.metadata["format_version"] = "4";
  write_safetensors(box.path("newer"), newer);
  std::filesystem::copy_file(std::filesystem::path(model.origin) / "half.safetensors", box.path("weights"));
  EXPECT_TRUE(refuses([&] { (void)parse(box.read("newer")); }, {"format_version is 4", "upgrade"}));
  EXPECT_TRUE(refuses([&] { (void)parse(box.read("weights")); }, {"not a saved state"}));

  box.write("gguf", "GGUF, and the rest of another model");
  for (const char* name : {"newer", "weights", "gguf"}) {
    const std::string before = box.read(name);
    EXPECT_TRUE(
        refuses([&] { write_state(box.path(name), parse(fixture), model.shape, fingerprint); }, {name}));
    EXPECT_EQ(box.read(name), before);
  }
}

/// The same tokens as the other fixtures, saved with `kv_bits=8`.
class QuantisedStateFile : public testing::Test {
 protected:
  const Checkpoint model = open_checkpoint(odd_model);
  const Fingerprint fingerprint{model};
  SavedState saved =
      read_state(DELTATUNE_TEST_DATA "/states/version-3-kv8.safetensors", model.shape, fingerprint);
  Sandbox box;
};

TEST_F(QuantisedStateFile, ContinuesInEitherFormat) {
  const ExpectedCase expected = expected_cases(odd_model)[1];
  ASSERT_EQ(saved.snapshot.kv_format.type, std::nullopt);
  write_state(box.path("again"), saved, model.shape, fingerprint);
  for (const int bits : {8, 16}) {
    const auto backend = make_cpu_backend(model, 0, HostMemory::unlimited, bits);
    const auto sequence = backend->start(19, nullptr);
    sequence->restore(read_state(box.path("again"), model.shape, fingerprint).snapshot);
    EXPECT_EQ(std::ranges::equal(sequence->snapshot().kv, saved.snapshot.kv), bits == 8);
    sequence->append(std::span(expected.ids).subspan(12));
    EXPECT_LE(relative_distance(sequence->logits(), expected.last_logits), 0.03);
  }
}

TEST_F(QuantisedStateFile, RefusesAScaleThatIsNotFiniteAndRowsThatAreMissing) {
  const auto refused = [&](std::span<const std::byte> kv, std::string_view cause) {
    saved.snapshot.kv = kv;
    write_state(box.path("spoilt"), saved, model.shape, fingerprint);
    return refuses([&] { read_state(box.path("spoilt"), model.shape, fingerprint); }, {"damaged", cause});
  };
  std::vector<std::byte> kv(saved.snapshot.kv.begin(), saved.snapshot.kv.end());
  EXPECT_TRUE(refused(std::span(kv).subspan(1), "kv is U8"));
  kv.back() = std::byte{0x7c};
  EXPECT_TRUE(refused(kv, "kv is not finite"));
}

INSTANTIATE_TEST_SUITE_P(Version, StateFile, testing::Values(1, 2, 3), testing::PrintToStringParamName());

}  // namespace
}  // namespace deltatune
