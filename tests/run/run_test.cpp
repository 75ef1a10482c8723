#include <gtest/gtest.h>

#include <cmath>
#include <iterator>
#include <sstream>

#include "runtime/support/json.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/reference/expected.hpp"

namespace deltatune {
namespace {

using Words = std::vector<std::string>;
using Ids = std::vector<std::int32_t>;

constexpr const char* tiny_model = DELTATUNE_TEST_DATA "/tiny-model";

std::string listed(const Ids& ids) {
  std::string list;
  for (const std::int32_t id : ids) list += (list.empty() ? "" : ",") + std::to_string(id);
  return list;
}

double logits_distance(const Json& result, const ExpectedCase& expected) {
  return relative_distance(result.at("logits").get<std::vector<float>>(), expected.last_logits);
}

class RunCommand : public testing::Test {
 protected:
  ProgramResult run(Words flags) {
    flags.insert(flags.begin(), {"deltatune", command, "--model", model, "--device", device});
    return box.run(flags, environment);
  }

  Json run_json(Words flags) {
    flags.emplace_back("--json");
    const ProgramResult result = run(flags);
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return parse_json(result.out, "the output");
  }

  void expect_failure(const Words& flags, const Words& words, int exit_code = 2) {
    const ProgramResult result = run(flags);
    EXPECT_EQ(result.exit_code, exit_code) << result.err;
    EXPECT_EQ(result.out, "");
    for (const std::string& word : words) EXPECT_NE(result.err.find(word), std::string::npos) << result.err;
  }

  std::string command = "run", model = tiny_model, device = "cpu";
  Words environment;
  const std::vector<ExpectedCase> cases = expected_cases(tiny_model);
  Sandbox box;
};

TEST_F(RunCommand, GivesEveryExpectedCase) {
  for (const ExpectedCase& expected : cases) {
    const Json result = run_json({"--ids", listed(expected.ids), "--slice", "5", "--logits", "--generate",
                                  std::to_string(expected.greedy_ids.size())});
    EXPECT_EQ(result.at("prompt_ids").get<Ids>(), expected.ids);
    EXPECT_EQ(result.at("generated_ids").get<Ids>(), expected.greedy_ids);
    EXPECT_LE(logits_distance(result, expected), 1e-4);
  }
}

TEST_F(RunCommand, PrintsThePromisedKeys) {
  EXPECT_EQ(run_json({"--ids", "1", "--generate", "0"}).dump(),
            R"({"prompt_ids":[1],"generated_ids":[],"text":"","passes":0,"drafts_proposed":0,)"
            R"("drafts_accepted":0,"kernels_compiled":0,"emulated":false,)"
            R"("profile":{"source":"none","match":"default","entries_used":0,"entries_needed":0}})");
  model = DELTATUNE_TEST_DATA "/odd-model/config.json";
  EXPECT_FALSE(run_json({"--ids", "1"}).contains("text"));
  expect_failure({"--prompt", "text"}, {"tokenizer.json"});
}

TEST_F(RunCommand, AnswersIdsWithIdsAndTextWithText) {
  const ExpectedCase& expected = cases[1];
  const std::string file = box.write("ids", "\xef\xbb\xbf[" + listed(expected.ids) + "]\r\n");
  EXPECT_EQ(run({"--ids-file", file, "--generate", "6"}).out, listed(expected.greedy_ids) + "\n");
  EXPECT_EQ(run({"--ids-file", file}).out, std::to_string(expected.greedy_ids[0]) + "\n");

  const Json text = run_json({"--prompt", "-return the é", "--generate", "5"});
  EXPECT_EQ(run({"--prompt-file", box.write("prompt", "\xef\xbb\xbf-return the é"), "--generate", "5"}).out,
            text.at("text").get<std::string>() + "\n");

  std::istringstream lines(run({"--ids-file", file, "--generate", "0", "--logits"}).out);
  const std::vector<float> logits{std::istream_iterator<float>(lines), {}};
  EXPECT_LE(relative_distance(logits, expected.last_logits), 1e-4);
}

TEST_F(RunCommand, ReadsAnyLineEndOfAFileAsLf) {
  const std::string unix_style = run({"--prompt", "a\nb\n\n", "--json"}).out;
  EXPECT_EQ(run({"--prompt-file", box.write("mixed.txt", "a\r\nb\r\r\n"), "--json"}).out, unix_style);
  EXPECT_NE(run({"--prompt", "a\r\nb\r\r\n", "--json"}).out, unix_style);
  EXPECT_EQ(run({"--prompt-file", box.write("unix.txt", "a\nb"), "--json", "--profile", "None"}).err, "");
}

TEST_F(RunCommand, SamplesOnlyWhenAsked) {
  const auto generated = [&](Words flags) {
    flags.insert(flags.end(), {"--ids", listed(cases[2].ids), "--generate", "11"});
    return run_json(flags).at("generated_ids").get<Ids>();
  };
  const Ids sampled = generated({"--temperature", "1", "--top-k", "50", "--seed", "3"});
  EXPECT_NE(sampled, cases[2].greedy_ids);
  EXPECT_EQ(generated({"--top-k", "50", "--seed", "3"}), sampled);
  EXPECT_NE(generated({"--top-k", "50", "--seed", "4"}), sampled);
  EXPECT_EQ(generated({"--seed", "3"}), cases[2].greedy_ids);
  EXPECT_EQ(generated({"--top-p", "0.0001"}), cases[2].greedy_ids);
}

TEST_F(RunCommand, TakesMinPAndPenalties) {
  const auto generated = [&](Words flags) {
    flags.insert(flags.end(), {"--ids", listed(cases[2].ids), "--generate", "11"});
    return run_json(flags).at("generated_ids").get<Ids>();
  };
  EXPECT_EQ(generated({"--min-p", "1"}), cases[2].greedy_ids);
  EXPECT_NE(generated({"--min-p", "0.001"}), cases[2].greedy_ids);
  for (const char* flag : {"--presence-penalty", "--frequency-penalty"}) {
    EXPECT_EQ(generated({flag, "-100"}), Ids(11, cases[2].greedy_ids.front()));
    expect_failure({"--ids", "1", flag, "inf"}, {"penalty"});
    expect_failure({"--ids", "1", flag, ""}, {flag});
  }
  for (const std::int32_t id : generated({"--repetition-penalty", "0.001"})) {
    EXPECT_GT(std::count(cases[2].ids.begin(), cases[2].ids.end(), id), 0);
  }
  expect_failure({"--ids", "1", "--min-p", "1.5"}, {"min-p"});
  expect_failure({"--ids", "1", "--repetition-penalty", "0"}, {"repetition penalty"});
}

TEST_F(RunCommand, ABatchPrintsWhatEachLineGivesAlone) {
  const std::string file = box.write("batch", "\xef\xbb\xbf{\"ids\":[" + listed(cases[6].ids) +
                                                  "]}\r\n\r\n{\"ids\":null,\"prompt\":\"é\\n\",\"row\":1}");
  for (const Words& flags :
       {Words{"--generate", "5", "--top-k", "9", "--seed", "2", "--presence-penalty", "1.5"},
        Words{"--generate", "0", "--logits"}}) {
    const auto with = [&](Words more) {
      more.insert(more.end(), flags.begin(), flags.end());
      return run(more);
    };
    const ProgramResult batch = with({"--batch", file});
    EXPECT_EQ(batch.exit_code, 0);
    EXPECT_EQ(batch.out,
              with({"--ids", listed(cases[6].ids), "--json"}).out + with({"--prompt", "é\n", "--json"}).out);
    EXPECT_NE(batch.err.find("line 3: passing over row"), std::string::npos) << batch.err;
  }
}

TEST_F(RunCommand, ABatchLinesOwnOptionsWinAndItsIdComesBack) {
  const std::string lines =
      R"({"id":89014103211118510720,"prompt":"a","top_p":0.90,"seed":5,"max_tokens":7.0})"
      "\r"
      R"({"id":"two","prompt":"a","max_tokens":null})";
  const auto alone = [&](Words flags) {
    flags.insert(flags.end(), {"--prompt", "a", "--json"});
    return run(flags).out.substr(1);
  };
  EXPECT_EQ(run({"--batch", box.write("batch", lines), "--generate", "3", "--seed", "1"}).out,
            R"({"id":89014103211118510720,)" + alone({"--top-p", "0.9", "--seed", "5", "--generate", "7"}) +
                R"({"id":"two",)" + alone({"--generate", "3"}));
}

TEST_F(RunCommand, ALongBatchStaysInOrder) {
  model = DELTATUNE_TEST_DATA "/odd-model";
  std::vector<Ids> prompts;
  std::string lines;
  for (int i = 0; i < 1500; ++i)
    lines += "{\"ids\":[" + listed(prompts.emplace_back(Ids{i / 50, i % 50})) + "]}\n";
  std::istringstream out(run({"--batch", box.write("batch", lines), "--slice", "7"}).out);
  std::vector<Ids> printed;
  for (std::string line; std::getline(out, line);)
    printed.push_back(parse_json(line, "a line").at("prompt_ids"));
  EXPECT_EQ(printed, prompts);
}

TEST_F(RunCommand, NamesABadLineBeforeAnyWork) {
  const std::vector<std::pair<std::string, std::string>> lines{
      {R"({"ids":[1)", "not valid JSON"},
      {"[1,2]", "neither"},
      {R"({"text":"a"})", "neither"},
      {R"({"ids":[1],"prompt":"a"})", "both"},
      {R"({"ids":[]})", "empty"},
      {R"({"prompt":""})", "empty"},
      {R"({"ids":"1"})", "array"},
      {R"({"prompt":1})", "string"},
      {R"({"ids":[1,-1]})", "entry 2"},
      {R"({"ids":[1.5]})", "1.5"},
      {R"({"ids":[4294967297]})", "4294967297"},
      {R"({"ids":[1024]})", "1023"},
      {R"({"ids":[1],"top_p":2})", "top-p"},
      {R"({"ids":[1],"max_tokens":-1})", "max_tokens is -1"},
      {R"({"ids":[1],"Top-P":0.5})", "`top_p`"},
      {R"({"prompt":"a","system":"b"})", "system"},
      {R"({"prompt":"a","tools":[{}]})", "only with `messages`"},
      {R"({"prompt":")" + std::string(16 << 20, 'a') + R"("})", "larger than the limit"},
      {std::string(R"({"ids":[1]})") + '\0' + "x", "zero byte"}};
  for (const auto& [line, cause] : lines) {
    expect_failure({"--batch", box.write("bad.jsonl", "{\"ids\":[1]}\n\n" + line)},
                   {"bad.jsonl: line 3: ", cause});
  }
  expect_failure({"--batch", box.write("blank.jsonl", "\n")}, {"blank.jsonl is empty"});
  for (const char* flag : {"--ids", "--load-state", "--save-state"})
    expect_failure({"--batch", "a", flag, "1"}, {flag});
}

TEST_F(RunCommand, ScoreAgreesWithTransformers) {
  command = "score";
  model = DELTATUNE_TEST_DATA "/odd-model";
  const ExpectedCase expected = expected_cases(model)[1];
  double total = 0;
  for (const float score : expected.scores) total += score;
  const double perplexity = std::exp(-total / expected.scores.size());
  EXPECT_NEAR(std::stod(run({"--ids", listed(expected.ids)}).out), perplexity, 1e-4 * perplexity);

  Json result = run_json({"--ids", listed(expected.ids), "--slice", "5"});
  EXPECT_NEAR(result.at("perplexity"), perplexity, 1e-4 * perplexity);
  EXPECT_TRUE(result.at("scores").at(0).is_null());
  result["scores"].erase(0);
  EXPECT_LE(relative_distance(result["scores"].get<std::vector<float>>(), expected.scores), 1e-4);

  const Json after_state = run_json({"--load-state", DELTATUNE_TEST_DATA "/states/version-1.safetensors",
                                     "--ids", listed({expected.ids[12]})});
  EXPECT_LE(relative_distance(after_state.at("scores").get<std::vector<float>>(), {&expected.scores[11], 1}),
            1e-4);
  expect_failure({"--ids", "1"}, {"--ids", "nothing to score"});
  expect_failure({}, {"no prompt"});
}

TEST_F(RunCommand, ReadsNumbersAsDecimal) {
  const auto generated = [&](const char* ten, const char* seed) {
    return run_json({"--ids", "1,2", "--generate", ten, "--top-k", ten, "--temperature", ten, "--seed", seed,
                     "--slice", "09"})
        .at("generated_ids");
  };
  const Json plain = generated("10", "17");
  EXPECT_EQ(plain.size(), 10);
  EXPECT_EQ(generated("010", "017"), plain);
  EXPECT_EQ(generated("+010", "0x11"), plain);
  expect_failure({"--ids", "1", "--seed", "18446744073709551616"}, {"--seed", "too large"});
  expect_failure({"--ids", "1", "--generate", "1e3"}, {"--generate", "not a whole number"});
  for (const char* flag : {"--generate", "--slice", "--top-k", "--seed", "--temperature"}) {
    expect_failure({"--ids", "1", flag, ""}, {flag});
  }
}

TEST_F(RunCommand, ContinuesFromASavedState) {
  const ExpectedCase& expected = cases[2];
  const std::string state = box.path("state");
  run_json({"--ids", listed({expected.ids.begin(), expected.ids.begin() + 5}), "--save-state", state});
  const Json second = run_json({"--ids", listed({expected.ids.begin() + 5, expected.ids.end()}), "--logits",
                                "--generate", "4", "--load-state", state, "--save-state", state});
  EXPECT_LE(logits_distance(second, expected), 1e-4);
  EXPECT_EQ(run_json({"--load-state", state, "--generate", "7"}).at("generated_ids").get<Ids>(),
            Ids(expected.greedy_ids.begin() + 4, expected.greedy_ids.end()));
  expect_failure({"--ids", "1", "--load-state", box.write("cut", box.read("state").substr(0, 5000))},
                 {"cut"});
}

TEST_F(RunCommand, KeepsTheLoadedStateIfItsOutputFails) {
  run_json({"--ids", "1,2,3", "--save-state", box.path("state")});
  const std::string before = box.read("state");
  const std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("deltatune");
  for (const char* form : {"--logits", "--json"}) {
    EXPECT_EQ(box.run({"/bin/sh", "-c", R"("$@" >"$0")", "/dev/full", program, "run", "--model", model,
                       "--device", "cpu", "--ids", "4", "--load-state", box.path("state"), "--save-state",
                       box.path("state"), form})
                  .exit_code,
              3);
    EXPECT_EQ(box.read("state"), before);
  }
}

TEST_F(RunCommand, SavesNoStateOverItsOwnInputs) {
  model = box.path("model");
  std::filesystem::copy(tiny_model, model);
  const std::string prompt = box.write("prompt", "1 2");
  box.write("data/deltatune/card.JSON", "{}");
  box.write("bundle/sm_90/kernel.cubin", "code");
  std::filesystem::create_symlink(prompt, box.path("link"));
  for (const char* input :
       {"prompt", "link", "model/config.json", "model/../model/tokenizer.json",
        "model/model.safetensors.index.json", "model/model.safetensors-00001-of-00001.safetensors",
        "data/deltatune/card.JSON", "bundle/sm_90/kernel.cubin"}) {
    const std::string before = box.read(input);
    for (const char* flag : {"--prompt-file", "--ids-file"}) {
      expect_failure({flag, prompt, "--bundle", box.path("bundle"), "--save-state", box.path(input)},
                     {input, "would overwrite the input"});
    }
    EXPECT_EQ(box.read(input), before) << input;
  }
  // It would be loaded in place of the shards.
  expect_failure({"--ids", "1", "--save-state", box.path("model/model.safetensors")}, {"the input"});
  for (int time = 0; time < 2; ++time)
    run_json({"--ids", "1", "--save-state", box.path("model/prefix.safetensors")});
}

TEST_F(RunCommand, SavesNoStateOverAnyPartOfAGgufFile) {
  model = box.write("big-00001-of-00002.gguf", "first");
  for (const std::string& part : {model, box.write("big-00002-of-00002.gguf", "second")}) {
    for (const std::string& given : {box.path("big-00001-of-00002.gguf"), box.path("")}) {
      model = given;
      expect_failure({"--ids", "1", "--save-state", part}, {"would overwrite the input"});
    }
  }
}

TEST_F(RunCommand, ChecksWhereTheStateGoesBeforeItRuns) {
  for (const std::string& place : {box.path(""), box.write("file", "") + "/state"}) {
    expect_failure({"--ids", "1", "--generate", "3", "--save-state", place}, {"cannot write", place});
  }
  expect_failure({"--ids", "1", "--save-state", ""}, {"--save-state is empty"});
}

TEST_F(RunCommand, NamesBadInput) {
  expect_failure({}, {"--prompt", "--ids"});
  expect_failure({"--ids", "1", "--prompt", "a"}, {"--prompt", "--ids"});
  expect_failure({"--ids", ""}, {"--ids", "empty"});
  expect_failure({"--prompt", ""}, {"--prompt", "empty"});
  expect_failure({"--ids-file", box.write("large.txt", "1 1024")}, {"large.txt", "1024", "1023"});
  expect_failure({"--ids-file", box.path("absent.txt")}, {"absent.txt"});
  expect_failure({"--prompt-file", box.write("latin.txt", "caf\xe9")}, {"latin.txt", "UTF-8"});
  expect_failure({"--ids-file", box.write("long.txt", listed(Ids(262145, 1)))}, {"long.txt", "262144"});
  expect_failure({"--ids", "1", "--slice", "0"}, {"--slice"});
  for (const char* limit : {"0", "-1", "8G", "1.5", "4294967296"})
    expect_failure({"--ids", "1", "--max-memory", limit}, {"--max-memory"});
  expect_failure({"--ids", "1", "--generate", "-1"}, {"--generate"});
  expect_failure({"--ids", "1", "--top-p", "2"}, {"top-p"});
  expect_failure({"--ids", "1", "--profile", box.write("broken.json", "{")}, {"broken.json"});
  model = box.path("nothing");
  expect_failure({"--ids", "1"}, {"nothing"});
}

TEST_F(RunCommand, SaysWhatTheCpuIgnores) {
  const ProgramResult result = run({"--ids", "1", "--set", "chunk=64", "--set", "warps=4", "--arch", "7.5"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_NE(result.err.find("warning: knob settings have no effect"), std::string::npos) << result.err;
}

TEST_F(RunCommand, ExitsWith3WithoutACard) {
  device = "0";
  environment = {"CUDA_VISIBLE_DEVICES="};
  expect_failure({"--ids", "1"}, {"CPU"}, 3);
}

TEST_F(RunCommand, TakesASizeSlow) {
  model = "0.8b";
  EXPECT_EQ(run_json({"--ids", "248319", "--logits"}).at("logits").size(), 248320);
}

TEST_F(RunCommand, OnAGpuCompilesOnce) {
  if (parse_json(box.run({"deltatune", "devices", "--json"}).out, "devices").empty())
    GTEST_SKIP() << "no GPU";
  device = "0";
  const Words flags{"--ids", listed(cases[6].ids), "--logits"};
  EXPECT_GT(run_json(flags).at("kernels_compiled"), 0);
  const Json warm = run_json(flags);
  EXPECT_EQ(warm.at("kernels_compiled"), 0);
  EXPECT_EQ(warm.at("emulated"), false);
  EXPECT_LE(logits_distance(warm, cases[6]), 0.025);
  expect_failure({"--ids", "1", "--set", "no_such_knob=1"}, {"no_such_knob"});
}

}  // namespace
}  // namespace deltatune
