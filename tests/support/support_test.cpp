#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "runtime/support/data_type.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/mapped_file.hpp"
#include "runtime/support/parallel.hpp"
#include "runtime/support/text.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

using namespace std::string_view_literals;

float rounded(float value, DataType type) {
  std::uint16_t bits = 0;
  narrow({&value, 1}, type, &bits);
  widen(type, &bits, {&value, 1});
  return value;
}

TEST(DataType, EveryHalfSurvivesWidening) {
  std::vector<std::uint16_t> bits(1 << 16), again(bits.size());
  std::iota(bits.begin(), bits.end(), 0);
  std::vector<float> wide(bits.size());
  for (const DataType type : {DataType::bf16, DataType::f16}) {
    widen(type, bits.data(), wide);
    narrow(wide, type, again.data());
    for (const std::uint16_t value : bits) ASSERT_EQ(again[value], std::isnan(wide[value]) ? 0x7fff : value);
  }
}

TEST(DataType, RoundsToNearestEven) {
  EXPECT_EQ(rounded(257, DataType::bf16), 256);
  EXPECT_EQ(rounded(259, DataType::bf16), 260);
  EXPECT_EQ(rounded(2049, DataType::f16), 2048);
  EXPECT_EQ(rounded(0x1.8p-24F, DataType::f16), 0x1p-23F);
  EXPECT_EQ(rounded(65519, DataType::f16), 65504);
  EXPECT_TRUE(std::isinf(rounded(65520, DataType::f16)));
}

TEST(JsonText, KeepsOrderAndTheLastOfARepeatedKey) {
  const Json json =
      parse_json("\xef\xbb\xbf{\"z\": 1,\r\n\"a\": [null, true, -2, 0.5, {}], \"z\": \"x\"}", "text");
  EXPECT_EQ(json.dump(), R"({"z":"x","a":[null,true,-2,0.5,{}]})");
}

TEST(JsonText, ReadsLargeObjectsAndArrays) {
  std::string object = "{", array = "[";
  for (int i = 0; i < 100000; ++i) {
    object += '"' + std::to_string(i) + "\":0,";
    array += "{},";
  }
  EXPECT_EQ(parse_json(object + "\"last\":0}", "text").size(), 100001);
  EXPECT_EQ(parse_json(array + "0]", "text").size(), 100001);
}

TEST(JsonText, RefusesWhatIsNotJson) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(max_json_depth), "a.json").is_array());
  EXPECT_TRUE(refuses([&] { parse_json(nested(max_json_depth + 1), "a.json"); }, {"a.json", "nested"}));
  EXPECT_TRUE(refuses([] { parse_json("{\n\"a\": 1,\n}", "a.json"); }, {"a.json", "line 3"}));
  EXPECT_TRUE(refuses([] { parse_json("[1e999]", "a.json"); }, {"a.json", "overflow"}));
  EXPECT_TRUE(refuses([] { parse_json("", "a.json"); }, {"a.json"}));
  EXPECT_TRUE(refuses([] { parse_json("version https://git-lfs.github.com/spec/v1", "a.json"); }, {"LFS"}));
}

TEST(TextFile, ComesBackAsUtf8) {
  Sandbox box;
  for (const auto bytes : {"é😀"sv, "\xef\xbb\xbfé😀"sv, "\xff\xfe\xe9\x00\x3d\xd8\x00\xde"sv,
                           "\xfe\xff\x00\xe9\xd8\x3d\xde\x00"sv}) {
    EXPECT_EQ(read_text(box.write("text", bytes), 100), "é😀");
    TextDecoder decoder("a pipe");
    std::string text;
    for (const char byte : bytes) text += decoder.push({byte}, false);
    EXPECT_EQ(text + decoder.push("", true), "é😀");
  }
  EXPECT_TRUE(refuses([&] { read_text(box.write("half", "\xff\xfe\x3d\xd8"), 100); }, {"half", "UTF-16"}));
  EXPECT_TRUE(refuses([&] { read_text(box.write("long", "12345"), 4); }, {"long", "4 bytes"}));
}

TEST(TextFile, ExcerptsAreShortAndPrintable) { EXPECT_EQ(excerpt("a\x1b[2Jbcd", 5), "a\\x1b[2J..."); }

TEST(MappedFile, TakesOnlyARegularFile) {
  Sandbox box;
  EXPECT_EQ(MappedFile(box.write("folder/file", "text")).bytes(), "text");
  EXPECT_TRUE(refuses([&] { const MappedFile file(box.path("folder")); }, {"folder", "regular"}));
}

TEST(Hash, IsXxh3) { EXPECT_EQ(hash_of(""), "2d06800538d394c2"); }

TEST(Hash, OfBlocksIsTheHashOfTheirHashes) {
  const std::string first(4 << 20, 'a'), second = "b";
  const std::vector<std::uint64_t> hashes{std::stoull(hash_of(first), nullptr, 16),
                                          std::stoull(hash_of(second), nullptr, 16)};
  EXPECT_EQ(blockwise_hash_of(first + second), hash_of({reinterpret_cast<const char*>(hashes.data()), 16}));
}

TEST(AllFinite, AgreesWithWideningForEvery16BitValue) {
  for (const DataType type : {DataType::bf16, DataType::f16}) {
    for (int number = 0; number < 1 << 16; ++number) {
      const auto bits = static_cast<std::uint16_t>(number);
      float value = 0;
      widen(type, &bits, {&value, 1});
      ASSERT_EQ(all_finite(type, std::as_bytes(std::span(&bits, 1))), std::isfinite(value)) << number;
    }
  }
}

TEST(AllFinite, LooksAtEveryBlock) {
  std::vector<float> values((2 << 20) + 3, -3.4e38F);
  EXPECT_TRUE(all_finite(DataType::f32, std::as_bytes(std::span(values))));
  for (const std::size_t at : {0, (1 << 20) - 1, 1 << 20, (2 << 20) + 2}) {
    values[at] = at % 2 == 0 ? NAN : -INFINITY;
    EXPECT_FALSE(all_finite(DataType::f32, std::as_bytes(std::span(values)))) << at;
    values[at] = 0;
  }
}

TEST(Parallel, VisitsEachIndexOnceAndRethrows) {
  std::vector<int> visits(1000);
  parallel_for(visits.size(), [&](std::size_t index) { ++visits[index]; });
  EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), 1000);
  EXPECT_THROW(parallel_for(100, [&](std::size_t index) { visits.at(index * 11) = 0; }), std::out_of_range);
}

}  // namespace
}  // namespace deltatune
