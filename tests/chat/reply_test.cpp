#include <gtest/gtest.h>

#include "runtime/chat/reply_reader.hpp"
#include "runtime/model/checkpoint.hpp"
#include "tests/chat/tagged_model.hpp"

namespace deltatune::chat {
namespace {

class ReadReply : public testing::Test {
 protected:
  /// As "REASONING|CONTENT", and then "|NAME ARGUMENTS" for each call.
  std::string read(const std::vector<Token>& tokens) {
    ReplyReader reader(tokenizer, thinking, tools, stops);
    TextStream stream(tokenizer);
    for (const Token token : tokens) {
      if (!reader.met_stop_string()) reader.push(token, stream.push(token));
    }
    reader.finish();
    std::string parts = reader.text_of(ReplyPart::reasoning) + '|' + reader.text_of(ReplyPart::content);
    for (const auto& [name, arguments] : reader.calls()) parts += '|' + name + ' ' + arguments.dump();
    return parts;
  }

  std::string read(const std::string& text) { return read(tokenizer.encode(text)); }

  const Tokenizer tokenizer = *open_checkpoint(tagged_model).read_text_side().tokenizer;
  bool thinking = false;
  Json tools;
  std::vector<std::string> stops;
};

TEST_F(ReadReply, PartsReasoningFromContent) {
  EXPECT_EQ(read("\n a \n b</think> \n"), "|a \n b</think>");
  thinking = true;
  EXPECT_EQ(read("Hm, 世界.\n</think>\n\nYes.\n"), "Hm, 世界.|Yes.");
  EXPECT_EQ(read("Cut <tool_call> short"), "Cut <tool_call> short|");
  EXPECT_EQ(read(tokenizer.encode_literal("a</think>b")), "a</think>b|");
}

TEST_F(ReadReply, TypesArgumentsByTheirSchema) {
  tools = Json::parse(R"([{"function": {"name": "f", "parameters": {"properties": {"zip": {"type": "string"},
      "n": {"type": "integer"}, "note": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}}}])");
  std::string text = "Wait.\n\n<tool_call>\n<function=f>\n";
  for (const char* argument :
       {"zip>\n75001", "n>\n7", "note>\nNone", "on>\nTrue", "list>\n[1, false]", "code>\n a</parameter>b\n"})
    text += std::string("<parameter=") + argument + "\n</parameter>\n";
  EXPECT_EQ(
      read(text + "</function>\n</tool_call>\n<tool_call>\n<function=g>\n</function>\n</tool_call>"),
      R"(|Wait.|f {"zip":"75001","n":7,"note":null,"on":true,"list":[1,false],"code":" a</parameter>b\n"}|g {})");
}

TEST_F(ReadReply, LeavesABrokenCallInTheContent) {
  for (const std::string text : {"a <tool_call>\n<function=f>\n</function>", "<tool_call>f()</tool_call> b",
                                 "<tool_call><function=f><parameter=a>1</function></tool_call>"}) {
    EXPECT_EQ(read(text), '|' + text);
  }
}

TEST_F(ReadReply, EndsBeforeAStopStringWhereverTokensEnd) {
  const std::string text = "The function returns 世界<tool_call>s";
  for (std::size_t start = 0; start < text.find("世"); ++start) {
    stops = {"never", text.substr(start, text.find("<tool_call>") + 3 - start)};
    const std::string before = text.substr(0, start);
    EXPECT_EQ(read(text), '|' + before.substr(0, before.find_last_not_of(' ') + 1));
  }
  stops = {"aab", "returned"};
  EXPECT_EQ(read("aaaab"), "|aa");
  EXPECT_EQ(read("it return"), "|it return");
  thinking = true;
  stops = {"</think>!"};
  EXPECT_EQ(read("a</think>b"), "a|b");
  EXPECT_EQ(read("a</think>!b"), "a|");
}

}  // namespace
}  // namespace deltatune::chat
