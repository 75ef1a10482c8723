#include <gtest/gtest.h>

#include <random>

#include "runtime/profile/store.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/json.hpp"
#include "tests/harness/failure.hpp"

namespace deltatune {
namespace {

std::string version_one() { return read_file(DELTATUNE_TEST_DATA "/profiles/version-1.json", 1 << 20); }

/// With what came later: types of weights, and sequences.
std::string quantised() {
  return read_file(DELTATUNE_TEST_DATA "/profiles/version-1-quantised.json", 1 << 20);
}

/// And the objective, loads and a runner-up.
std::string with_energy() {
  return read_file(DELTATUNE_TEST_DATA "/profiles/version-1-energy.json", 1 << 20);
}

/// And a pass of many sequences.
std::string with_every_key() {
  return read_file(DELTATUNE_TEST_DATA "/profiles/version-1-rounds.json", 1 << 20);
}

std::string complaint_about(const Json& document) {
  return failure_of(ErrorKind::bad_input, [&] { parse_profile(document.dump(), "p.json"); });
}

TEST(ProfileFormat, ReadsVersionOneAndWritesItBackByteForByte) {
  const Profile profile = parse_profile(version_one(), "fixture");
  const Entry& entry = profile.find(released_shape("0.8B").value())->entries.at({Operation::mlp_down, 128});
  EXPECT_EQ(entry.choice, (Choice{"retired", {{"stages", 3}}, "6.1f.2"}));
  EXPECT_EQ(entry.default_ms, 0.0125);
  EXPECT_EQ(merge_profile("", profile), version_one());
  EXPECT_EQ(merge_profile(version_one(), profile), version_one());
}

TEST(ProfileFormat, KeepsTheObjectiveTheLoadsAndTheRunnerUp) {
  const Profile profile = parse_profile(with_energy(), "fixture");
  EXPECT_EQ(profile.objective, Objective::energy);
  EXPECT_EQ(profile.models.at(0).entries.begin()->second.default_load, (Load{1725, 655}));
  EXPECT_EQ(merge_profile("", profile), with_energy());
}

TEST(ProfileFormat, KeepsEntriesApartByTheirWeightsAndSequences) {
  const Profile profile = parse_profile(quantised(), "fixture");
  EXPECT_EQ(merge_profile("", profile), quantised());
  const ModelProfile both = parse_profile(merge_profile(version_one(), profile), "both").models.at(0);
  EXPECT_EQ(both.passes.size(), 2);
  EXPECT_TRUE(both.entries.contains({Operation::mlp_down, 128}));
  EXPECT_TRUE(both.entries.contains({Operation::mlp_down, 128, 0, {WeightType::q6_k, 0, 8}, 8}));
}

TEST(ProfileFormat, KeepsPassesApartByTheirSequencesAndRemovesOnlyThoseNamed) {
  const std::string without_rounds =
      read_file(DELTATUNE_TEST_DATA "/profiles/version-1-sequences.json", 1 << 20);
  for (const std::string& text : {without_rounds, with_every_key()})
    EXPECT_EQ(merge_profile("", parse_profile(text, "fixture")), text);
  Profile news = parse_profile(version_one(), "fixture");
  const PassSize alone = news.models[0].passes.begin()->first;
  PassSize many = alone;
  many.sequences = 64;
  news.models[0].passes = {{many, {2, 3}}};
  const std::string both = merge_profile(version_one(), news);
  EXPECT_EQ(parse_profile(both, "both").models[0].passes.size(), 2);

  news.models[0].passes.clear();
  news.models[0].removed_passes = {alone};
  const auto left = parse_profile(merge_profile(both, news), "left").models[0].passes;
  EXPECT_EQ(left.size(), 1);
  EXPECT_EQ(left.at(many).ms, 2);
}

TEST(ProfileFormat, MergingKeepsWhatItDoesNotKnowAndSortsWhatItAdds) {
  Json document = Json::parse(version_one());
  Json& entries = document["models"][0]["entries"];
  entries[0]["note"] = "mine";
  entries.push_back({{"operation", "telepathy"}, {"tokens", "any"}});
  document["owner"] = "me";

  Profile news = parse_profile(version_one(), "fixture");
  news.models[0].entries = {{{Operation::mlp_down, 128}, {{"new"}}}, {{Operation::mlp_down, 1}, {{"first"}}}};
  const Json merged = Json::parse(merge_profile(document.dump(), news));
  const Json& now = merged["models"][0]["entries"];
  EXPECT_EQ(merged["owner"], "me");
  ASSERT_EQ(now.size(), 3);
  EXPECT_EQ(now[0]["variant"], "first");
  EXPECT_EQ(now[1]["variant"], "new");
  EXPECT_EQ(now[1]["note"], "mine");
  EXPECT_FALSE(now[1].contains("algorithm"));
  EXPECT_EQ(now[2]["operation"], "telepathy");
}

TEST(ProfileFormat, KeepsAModelWithExpertsApartFromADenseOneOfTheSameWidths) {
  Profile news = parse_profile(version_one(), "fixture");
  const ModelShape dense = news.models[0].shape;
  ModelShape& shape = news.models[0].shape;
  shape.experts = 16;
  shape.experts_per_token = 4;
  shape.expert_width = 64;
  const Json merged = Json::parse(merge_profile(version_one(), news));
  EXPECT_EQ(merged["models"][0], Json::parse(version_one())["models"][0]);

  const Profile both = parse_profile(merged.dump(), "merged");
  EXPECT_EQ(both.find(dense), &both.models.at(0));
  EXPECT_EQ(both.find(shape), &both.models.at(1));
}

TEST(ProfileFormat, AComplaintNamesTheFileThePlaceAndTheValue) {
  Json document = Json::parse(version_one());
  Json& entries = document["models"][0]["entries"];
  entries.push_back(Json(entries[0]));
  EXPECT_EQ(complaint_about(document),
            "p.json: models[0].entries[1] is the second entry for mlp_down/128; remove one");
  entries[0]["knobs"]["stages"] = "3; asm(";
  EXPECT_EQ(
      complaint_about(document),
      "p.json: models[0].entries[0].knobs.stages must be a whole number from -2147483647 to 2147483647, "
      "not \"3; asm(\"");
  EXPECT_EQ(complaint_about({{"format_version", 2}}),
            "p.json: format_version is 2, and this release reads up to 1; upgrade deltatune");
}

TEST(ProfileFormat, ADamagedFileIsRefusedOrElseCanBeMergedInto) {
  const std::string sound = version_one();
  const Profile news = parse_profile(sound, "fixture");
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::string text = sound;
    text[random() % text.size()] = std::string_view("019-e.x\" {}[],:")[random() % 15];
    const std::string outcome = failure_of(ErrorKind::bad_input, [&] { parse_profile(text, "p.json"); });
    if (outcome.starts_with("p.json: ")) continue;
    ++accepted;
    EXPECT_NE(parse_profile(merge_profile(text, news), "merged").find(news.models[0].shape), nullptr);
  }
  EXPECT_GT(accepted, 50);
}

std::string with_experts(const std::string& profile) {
  Json document = Json::parse(profile);
  document["models"][0]["shape"].update({{"experts", 16}, {"experts_per_token", 4}, {"expert_width", 64}});
  return document.dump();
}

/// Holds each rule of the schema against the reader, on a document that has every key the writer knows.
class ProfileSchema : public testing::Test {
 protected:
  using Place = Json::json_pointer;

  [[nodiscard]] bool accepts(const Place& place, const Json& value) const {
    Json changed = document;
    changed[place] = value;
    return complaint_about(changed) == "no error";
  }

  void check_members(const Json& rule, const Place& place) const {
    const Json required = rule.value("required", Json::array());
    EXPECT_EQ(rule["properties"].size(), document[place].size());
    for (const auto& member : rule["properties"].items()) {
      Json without = document[place];
      ASSERT_EQ(without.erase(member.key()), 1) << member.key();
      const bool optional = std::count(required.begin(), required.end(), member.key()) == 0;
      EXPECT_EQ(accepts(place, without), optional) << member.key();
      check(member.value(), place / member.key());
    }
  }

  void check(const Json& rule, const Place& place) const {
    if (rule.contains("$ref")) return check(schema[Place(rule["$ref"].get<std::string>().substr(1))], place);
    SCOPED_TRACE(place.to_string());
    const std::string type = rule["type"];
    EXPECT_EQ(document[place].is_number_integer() ? "integer" : document[place].type_name(), type);
    EXPECT_EQ(accepts(place, "text"), type == "string" && !rule.contains("enum"));
    for (const Json& value : rule.value("enum", Json::array())) EXPECT_TRUE(accepts(place, value));
    EXPECT_EQ(accepts(place, 0.5), type == "number");
    for (const auto& [bound, beyond] : {std::pair("minimum", -1), std::pair("maximum", 1)}) {
      if (!rule.contains(bound)) continue;
      EXPECT_TRUE(accepts(place, rule[bound]));
      EXPECT_FALSE(accepts(place, rule[bound].get<std::int64_t>() + beyond));
    }
    if (rule.contains("maxLength")) {
      EXPECT_TRUE(accepts(place, std::string(rule["maxLength"].get<int>(), 'x')));
      EXPECT_FALSE(accepts(place, std::string(rule["maxLength"].get<int>() + 1, 'x')));
    }
    if (rule.contains("items")) check(rule["items"], place / 0);
    if (rule.contains("properties")) check_members(rule, place);
    if (rule.contains("additionalProperties")) {
      check(rule["additionalProperties"], place / document[place].begin().key());
    }
  }

  const Json schema = read_json(DELTATUNE_TEST_DATA "/../../profiles/profile.schema.json");
  const Json document =
      Json::parse(merge_profile("", parse_profile(with_experts(with_every_key()), "fixture")));
};

TEST_F(ProfileSchema, DescribesWhatIsWrittenAndWhatIsRead) { check(schema, Place()); }

}  // namespace
}  // namespace deltatune
