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

  const std::string object = R"({"tools": [{"name": "f"}], "temperature": 1, "messages": )" + array + "}";
  const ProgramResult result = run(object, {"--think"});
  EXPECT_EQ(ids(result), model.encode_chat(object, Thinking::on));
  EXPECT_THAT(result.err, HasSubstr("and not: temperature"));
}

TEST_F(ChatCommands, RunRefusesBadMessagesAndFlags) {
  for (const auto& [result, words] : {std::pair(run(R"([{"role": "robot"}])"), "chat.json: messages[0].role"),
                                      std::pair(run("[]"), "chat.json: there is no user message"),
                                      std::pair(run("[]", {"--think", "--no-think"}), "excludes"),
                                      std::pair(run("[]", {"--prompt", "a"}), "excludes")}) {
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.err, HasSubstr(words));
  }
}

TEST_F(ChatCommands, ChatAnswersEachLine) {
  Conversation conversation(model, R"([{"role": "system", "content": "Be brief."}])");
  const ReplyOptions options{
      .max_tokens = 6, .thinking = Thinking::off, .decoding = Decoding{.sampling = {1, 5, 1, 3}}};
  std::string expected;
  for (const char* line : {"Hello", "Go on"}) expected += conversation.say(line, options).content + '\n';

  const ProgramResult result =
      chat("Hello\r\n\nGo on", {"--no-think", "--system", "Be brief.", "--top-k", "5", "--seed", "3"});
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_EQ(result.out, expected);
  EXPECT_THAT(result.err, HasSubstr("tokens a second"));
}

TEST_F(ChatCommands, ChatGoesOnAfterABadLineAndKeepsReasoningApart) {
  const ProgramResult result = chat("\xff\nHello\n", {});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_EQ(result.out, "\n");
  EXPECT_THAT(result.err, HasSubstr("not UTF-8"));
  EXPECT_THAT(result.err, HasSubstr(Conversation(model).say("Hello", {.max_tokens = 6}).reasoning));
}

}  // namespace
}  // namespace deltatune
