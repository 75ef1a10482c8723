#include <gmock/gmock.h>

#include "runtime/support/json.hpp"
#include "tests/api/models.hpp"
#include "tests/chat/tagged_model.hpp"
#include "tests/harness/sandbox.hpp"

namespace deltatune {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

class ChatCommands : public testing::Test {
 protected:
  ProgramResult run(const std::string& messages, Words flags = {}) {
    flags.insert(flags.begin(), {"deltatune", "run", "--model", tagged_model, "--device", "cpu", "--json",
                                 "--messages", box.write("chat.json", messages)});
    return box.run(flags);
  }

  ProgramResult chat(const std::string& typed, Words flags) {
    const std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("deltatune");
    flags.insert(flags.begin(), {"/bin/sh", "-c", R"("$@" <"$0")", box.write("typed", typed), program, "chat",
                                 "--model", tagged_model, "--device", "cpu", "--generate", "6"});
    return box.run(flags);
  }

  Sandbox box;
  const Model model = on_cpu(tagged_model);
};

TEST_F(ChatCommands, RunTakesMessages) {
  const std::string array = R"([{"role": "user", "content": "Hello"}])";
  const auto ids = [](const ProgramResult& result) {
    return Json::parse(result.out).at("prompt_ids").get<std::vector<Token>>();
  };
  EXPECT_EQ(ids(run(array)), model.encode_chat(array));
  EXPECT_EQ(ids(run(array, {"--no-think"})), model.encode_chat(array, Thinking::off));

  const std::string object = R"({"tools": [{"name": "f"}], "row": 1, "messages": )" + array + "}";
  const ProgramResult result = run(object, {"--think"});
  EXPECT_EQ(ids(result), model.encode_chat(object, Thinking::on));
  EXPECT_THAT(result.err, HasSubstr("passing over row"));

  const std::string low =
      R"({"reasoning_effort": "low", "preserve_thinking": false, "messages": )" + array + "}";
  EXPECT_EQ(
      ids(run(array, {"--chat-format", "qwen3.8", "--reasoning-effort", "low", "--no-preserve-thinking"})),
      Model(tagged_model, {.device = cpu, .chat_format = "qwen3.8"}).encode_chat(low));
}

TEST_F(ChatCommands, RunRefusesBadMessagesAndFlags) {
  for (const auto& [result, words] : {std::pair(run(R"([{"role": "robot"}])"), "chat.json: messages[0].role"),
                                      std::pair(run("[]"), "chat.json: there is no user message"),
                                      std::pair(run("[]", {"--chat-format", "chatml"}), "qwen3.8"),
                                      std::pair(run("[]", {"--think", "--no-think"}), "excludes"),
                                      std::pair(run("[]", {"--prompt", "a"}), "excludes")}) {
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.err, HasSubstr(words));
  }
}

TEST_F(ChatCommands, ChatAnswersEachLine) {
  Conversation conversation(model, R"([{"role": "system", "content": "Be brief."}])");
  const ReplyOptions options{.max_tokens = 6,
                             .thinking = Thinking::off,
                             .decoding = Decoding{.sampling = {0.7F, 5, 0.8F, 3}, .presence_penalty = 1.5F}};
  std::string expected;
  for (const char* line : {"Hello", "Go on"}) expected += conversation.say(line, options).content + '\n';

  using namespace std::string_literals;
  for (const std::string& typed : {"Hello\r\n\nGo on"s, "\xef\xbb\xbfHello\rGo on\r"s,
                                   "\xff\xfeH\0e\0l\0l\0o\0\r\0\n\0G\0o\0 \0o\0n\0"s}) {
    const ProgramResult result =
        chat(typed, {"--no-think", "--system", "Be brief.", "--top-k", "5", "--seed", "3"});
    EXPECT_EQ(result.exit_code, 0) << result.err;
    EXPECT_EQ(result.out, expected);
    EXPECT_THAT(result.err, HasSubstr("tokens a second"));
  }
}

TEST_F(ChatCommands, ChatReportsAFreshSeedThatRepeatsIt) {
  const auto seed_of = [](const ProgramResult& result) {
    return std::to_string(std::stoull(result.err.substr(result.err.find("seed ") + 5)));
  };
  const ProgramResult first = chat("Hello\n", {"--no-think"});
  EXPECT_EQ(chat("Hello\n", {"--no-think", "--seed", seed_of(first)}).out, first.out);
  EXPECT_NE(seed_of(chat("", {})), seed_of(first));
}

TEST_F(ChatCommands, ChatGoesOnAfterABadLineAndKeepsReasoningApart) {
  const ProgramResult result =
      chat("a\xff\n" + std::string((16 << 20) + 9, 'a') + "\nHello\n", {"--seed", "0"});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_EQ(result.out, "\n");
  EXPECT_THAT(result.err, HasSubstr("line 1: the text is not UTF-8"));
  EXPECT_THAT(result.err, HasSubstr("line 2: it is larger than the limit"));
  EXPECT_THAT(result.err, HasSubstr(Conversation(model).say("Hello", {.max_tokens = 6}).reasoning));
}

}  // namespace
}  // namespace deltatune
