#include "runtime/text/tokenizer.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

#include "runtime/support/json.hpp"
#include "tests/harness/failure.hpp"

namespace deltatune {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using Ids = std::vector<std::int32_t>;

class Text : public testing::Test {
 protected:
  /// The tiny model's tokenizer, with the JSON at this place replaced.
  [[nodiscard]] Tokenizer edited(const char* place, const char* value) const {
    Json file = read_json(folder / "tokenizer.json");
    file[Json::json_pointer(place)] = Json::parse(value);
    return Tokenizer::parse(file.dump(), "edited.json");
  }

  static void expect_ids(const Tokenizer& given, const Json& cases) {
    ASSERT_FALSE(cases.at("texts").empty());
    for (const Json& entry : cases["texts"]) {
      EXPECT_EQ(given.encode(entry["text"].get<std::string>()), entry["ids"].get<Ids>())
          << entry["text"].dump(-1, ' ', true);
    }
  }

  std::filesystem::path folder = DELTATUNE_TEST_DATA "/tiny-model";
  Tokenizer tokenizer = Tokenizer::load(folder / "tokenizer.json");
};

TEST_F(Text, MatchesTheTinyModelsExamples) { expect_ids(tokenizer, read_json(folder / "expected.json")); }

TEST_F(Text, MatchesTheTokenizersPackage) {
  const char* named = std::getenv("DELTATUNE_TEXT_CASES");  // See make_cases.py.
  const std::filesystem::path file = named != nullptr ? named : DELTATUNE_TEST_DATA "/text-cases.json";
  const Json cases = read_json(file, 1 << 30);
  expect_ids(Tokenizer::load(file.parent_path() / cases["tokenizer"].get<std::string>()), cases);
}

TEST_F(Text, KnowsItsTokens) {
  EXPECT_EQ(tokenizer.token_count(), 1003);
  EXPECT_EQ(tokenizer.find("<|im_end|>"), 1002);
  EXPECT_EQ(tokenizer.find(" return"), 353);
  EXPECT_EQ(tokenizer.find("<|im_end|>\n"), std::nullopt);
  EXPECT_EQ(tokenizer.decode(Ids{-1, 353, 1003, 1002}), " return<|im_end|>");
  EXPECT_THAT(tokenizer.encode(""), ElementsAre());
}

TEST_F(Text, StreamsWholeCharacters) {
  TextStream stream(tokenizer);
  std::vector<std::string> pieces;
  for (const std::int32_t id : tokenizer.encode("é🙂!")) pieces.push_back(stream.push(id));
  EXPECT_THAT(pieces, ElementsAre("", "é", "", "", "", "🙂", "!"));
  EXPECT_EQ(stream.finish(), "");
}

TEST_F(Text, ReplacesBrokenCharactersAndRefusesThemAsInput) {
  for (const auto& [bytes, shown] :
       std::vector<std::pair<std::string, std::string>>{{"\xf0\x9f\x99!", "�!"},
                                                        {"\x80", "�"},
                                                        {"\xe4\xbd", "�"},
                                                        {"\xc0\xaf", "��"},
                                                        {"\xe0\x80\x80", "���"},
                                                        {"\xed\xa0\x80", "���"},
                                                        {"\xf4\x90\x80\x80", "����"},
                                                        {"\xe4\xc3\xa9", "�é"}}) {
    const std::string text = "ab" + bytes;
    Ids ids;
    for (const char byte : text) ids.push_back(tokenizer.find({&byte, 1}).value());
    EXPECT_EQ(tokenizer.decode(ids), "ab" + shown);
    EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { return tokenizer.encode(text); }),
                HasSubstr("at offset 2"));
  }
}

// Quadratic time would take hours over any of these.
TEST_F(Text, TakesAMegabyteWithoutABreak) {
  for (const std::string unit : {"return", " ", "\n ", "7", "世", "<|im_star", "\u0301\u0323"}) {
    std::string text;
    while (text.size() < 1 << 20) text += unit;
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)).size(), text.size()) << unit;
  }
}

TEST_F(Text, ReadsMergesAsStringsToo) {
  Json file = read_json(folder / "tokenizer.json");
  for (Json& merge : file["model"]["merges"])
    merge = merge[0].get<std::string>() + ' ' + merge[1].get<std::string>();
  expect_ids(Tokenizer::parse(file.dump(), "strings.json"), read_json(folder / "expected.json"));
}

TEST_F(Text, FindsTheLongestAddedTokenBeforeOrAfterNormalising) {
  const Tokenizer custom =
      edited("/added_tokens", R"([{"id": 1000, "content": "<a>"}, {"id": 1001, "content": "<a><b>"},
      {"id": 1002, "content": "e\u0301!", "normalized": true}, {"id": 1003, "content": "\u00e1"}])");
  EXPECT_THAT(custom.encode("<a><a><b>é!e\u0301!á"), ElementsAre(1000, 1001, 1002, 1002, 1003));
  EXPECT_EQ(custom.encode("a\u0301"), tokenizer.encode("á"));
}

TEST_F(Text, FollowsTheFilesSettings) {
  EXPECT_EQ(tokenizer.decode(tokenizer.encode("e\u0301")), "é");
  EXPECT_EQ(tokenizer.decode(edited("/normalizer", "null").encode("e\u0301")), "e\u0301");
  const char* words = R"({"vocab": {"a": 0, "b": 1, "ab": 2}, "ignore_merges": true})";
  EXPECT_THAT(edited("/model", words).encode("ab"), ElementsAre(2));
  EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { return edited("/model", words).encode("abc"); }),
              HasSubstr("0x63"));
  const char* plain = R"({"type": "TemplateProcessing", "single": [{"Sequence": {"id": "A"}}]})";
  EXPECT_THAT(edited("/post_processor", plain).encode(" return"), ElementsAre(353));
  EXPECT_THAT(
      edited("/pre_tokenizer", R"({"type": "ByteLevel", "add_prefix_space": false})").encode("(s").size(), 2);
}

TEST_F(Text, RefusesByNameWhatItCannotDo) {
  for (const auto& edit : std::vector<std::array<const char*, 3>>{
           {"/model/type", R"("Unigram")", R"(model.type is "Unigram")"},
           {"/model/dropout", "0.1", "model.dropout"},
           {"/model/byte_fallback", "true", "model.byte_fallback"},
           {"/model/end_of_word_suffix", R"("</w>")", "model.end_of_word_suffix"},
           {"/normalizer/type", R"("NFKC")", "NFKC"},
           {"/added_tokens/1/lstrip", "true", "added_tokens.lstrip"},
           {"/pre_tokenizer", R"({"type": "Metaspace"})", "Metaspace"},
           {"/pre_tokenizer/pretokenizers/0/behavior", R"("Removed")", "Removed"},
           {"/pre_tokenizer/pretokenizers/0/pattern/Regex", R"("(")", "split pattern"},
           {"/pre_tokenizer/pretokenizers/1/add_prefix_space", "true", "add_prefix_space"},
           {"/post_processor", R"({"type": "TemplateProcessing", "single": [{"SpecialToken": 1}]})",
            "SpecialToken"},
           {"/decoder/type", R"("WordPiece")", "WordPiece"},
           {"", "[]", "model is null"},
           {"/model/vocab/a", "4000000000", "4000000000"},
           {"/model/vocab/a", "-1", "-1"},
           {"/model/vocab/a", "7", "have the id 7"},
           {"/model/merges/5", R"(["a"])", "two byte-level tokens"},
           {"/model/merges/5", R"("~ a")", R"(merge 5 needs the token "~a")"},
           {"/added_tokens/0/content", R"("")", "content"}}) {
    EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { return edited(edit[0], edit[1]); }),
                AllOf(StartsWith("edited.json: "), HasSubstr(edit[2])));
  }
}

TEST_F(Text, StopsAPatternThatExplodes) {
  const Tokenizer explosive = edited("/pre_tokenizer/pretokenizers/0/pattern/Regex", R"("(a+)+$")");
  EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { return explosive.encode(std::string(60, 'a') + '!'); }),
              HasSubstr("split pattern fails"));
}

}  // namespace
}  // namespace deltatune
