#include <gtest/gtest.h>

#include <fmt/core.h>

#include <random>

#include "runtime/chat/json_text.hpp"
#include "runtime/chat/reply_reader.hpp"
#include "runtime/model/checkpoint.hpp"
#include "tests/chat/tagged_model.hpp"

namespace deltatune::chat {
namespace {

std::string call_of(std::string_view value, std::string_view name = "a") {
  return fmt::format("<tool_call>\n<function=f>\n<parameter={}>\n{}\n</parameter>\n</function>\n</tool_call>",
                     name, value);
}

std::string without(std::string text, std::string_view part) {
  return text.erase(text.find(part), part.size());
}

class ReadReply : public testing::Test {
 protected:
  /// As "REASONING|CONTENT", and then "|NAME ARGUMENTS" for each call.
  std::string read(const std::vector<Token>& tokens) {
    ReplyReader reader(tokenizer, thinking, tools, stops, begun, stop_in_reasoning);
    TextStream stream(tokenizer);
    for (const Token token : tokens) {
      if (!reader.met_stop_string()) reader.push(token, stream.push(token));
    }
    reader.finish(is_whole);
    std::string parts = reader.text_of(ReplyPart::reasoning) + '|' + reader.text_of(ReplyPart::content);
    for (const Call& each : reader.calls()) parts += '|' + each.name + ' ' + exact_json(each.arguments);
    deltas = reader.take_call_deltas();
    EXPECT_EQ(
        reader.text_of(ReplyPart::reasoning) + '|' + reader.text_of(ReplyPart::content) + completed_calls(),
        parts);
    return parts;
  }

  /// As a client of the stream puts them together.
  [[nodiscard]] std::string completed_calls() const {
    std::string all, open;
    for (const CallDelta& delta : deltas) {
      if (!delta.name.empty()) open = '|' + delta.name + ' ';
      open += delta.arguments;
      if (delta.completes) all += open;
    }
    return all;
  }

  std::string read(const std::string& text) { return read(tokenizer.encode(text)); }

  const Tokenizer tokenizer = *open_checkpoint(tagged_model).read_tokenizer_files().tokenizer;
  bool thinking = false, is_whole = true, stop_in_reasoning = true;
  std::vector<CallDelta> deltas;
  Answer begun;
  Json tools = Json::parse(R"([{"name": "f"}])");
  const std::string call = call_of("x"), as_read = R"(|f {"a":"x"})";
  std::vector<std::string> stops;
};

TEST_F(ReadReply, PartsReasoningFromContent) {
  EXPECT_EQ(read("\n a \n b</think> \n"), "| a \n b</think>");
  EXPECT_EQ(read("<think>\na\n</think>\n\n    b"), "a|    b");
  thinking = true;
  EXPECT_EQ(read("Hm, 世界.\n</think>\n\nYes.\n"), "Hm, 世界.|Yes.");
  EXPECT_EQ(read("Cut <tool_call> short"), "Cut <tool_call> short|");
  EXPECT_EQ(read(tokenizer.encode_literal("a</think>b")), "a</think>b|");
}

TEST_F(ReadReply, StreamsAnArgumentWhileItIsWritten) {
  const std::string code = "if a < b:\n  print(\"世界\")\n";
  EXPECT_EQ(read(call_of(code)), R"(||f {"a":"if a < b:\n  print(\"世界\")\n"})");
  EXPECT_GT(deltas.size(), 8);
  EXPECT_EQ(deltas.back().arguments, "\"}");

  is_whole = false;
  const std::string cut_short = "<tool_call>\n<function=f>\n<parameter=a>\nrm -rf build";
  EXPECT_EQ(read(cut_short), '|' + cut_short);
  EXPECT_EQ(deltas.front().name, "f");
  EXPECT_FALSE(deltas.back().completes);
}

TEST_F(ReadReply, CanLeaveStopStringsToTheAnswer) {
  stops = {"stop", "\n"};
  stop_in_reasoning = false;
  EXPECT_EQ(read("<think>\nstop\n</think>\n\nGo on, stop here"), "stop|Go on,");
  thinking = true;
  EXPECT_EQ(read("a stop\nb</think>\n\nOne\nTwo"), "a stop\nb|One");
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

TEST_F(ReadReply, FollowsASchemaToTheTypesThatItAllows) {
  tools = Json::parse(R"([{"name": "f", "parameters": {"$ref": "#/$defs/All", "$defs": {
      "Version": {"type": "string", "enum": ["3.9", "3.10", "None"]},
      "Loop": {"anyOf": [{"$ref": "#/$defs/Loop"}, {"$ref": "#/$defs/Loop"}]},
      "All": {"additionalProperties": {"type": "string"}, "properties": {
        "ref": {"$ref": "#/$defs/Version"}, "maybe": {"anyOf": [{"$ref": "#/$defs/Version"}, {"type": "null"}]},
        "sibling": {"$ref": "#/$defs/All/properties/all"}, "all": {"allOf": [{"type": "string"}]},
        "enum": {"enum": ["1", 2]}, "const": {"const": "2.0"}, "size": {"oneOf": [{"const": "auto"}, {"type": "integer"}]},
        "nullable": {"type": "string", "nullable": true}, "number": {"type": "number"}, "any": {},
        "loop": {"$ref": "#/$defs/Loop"}}}}}}])");
  for (const auto& [name, text, value] : std::initializer_list<std::array<const char*, 3>>{
           {"ref", "3.10", R"("3.10")"},
           {"ref", "3.11", R"("3.11")"},
           {"maybe", "None", R"("None")"},
           {"maybe", "null", "null"},
           {"sibling", "90210", R"("90210")"},
           {"all", "true", R"("true")"},
           {"enum", "1", R"("1")"},
           {"enum", "2", "2"},
           {"const", "2.0", R"("2.0")"},
           {"size", "5", "5"},
           {"size", "auto", R"("auto")"},
           {"nullable", "None", "null"},
           {"other", "7", R"("7")"},
           {"number", "89014103211118510720", "89014103211118510720"},
           {"number", "0.10", "0.10"},
           {"any", "[0.12345678901234567890123]", "[0.12345678901234567890123]"},
           {"any", R"("a")", R"("\"a\"")"},
           {"loop", "1", "1"}}) {
    EXPECT_EQ(read(call_of(text, name)), fmt::format(R"(||f {{"{}":{}}})", name, value));
  }
}

TEST_F(ReadReply, TakesAQuotedCallForText) {
  for (const auto& [before, after] :
       std::initializer_list<std::pair<std::string, const char*>>{{"```xml\n", "\n```"},
                                                                  {"So:\n  ~~~\n\n", "\n  ~~~"},
                                                                  {"````\n```\n", "\n```\n````"},
                                                                  {"So: ```xml\n\n", "\n```"},
                                                                  {"Use `", "`."},
                                                                  {"Say \"", "\"."},
                                                                  {"> ", ""},
                                                                  {"So:\n\n    ", ""}}) {
    const std::string example = before + call + after;
    EXPECT_EQ(read(example), '|' + example);
    EXPECT_EQ(read(fmt::format("{}\n\n{}", example, call)), '|' + example + as_read);
  }
  EXPECT_EQ(read("A <tool_call> for \"it\"" + call), "|A <tool_call> for \"it\"" + as_read);
  EXPECT_EQ(read("Press `.\n\n" + call), "|Press `." + as_read);
  begun.content = "```";
  EXPECT_EQ(read('\n' + call), "|\n" + call);
  begun = {};
  tools = nullptr;
  EXPECT_EQ(read(call), '|' + call);
}

TEST_F(ReadReply, TakesACallThatEndsTheReasoning) {
  thinking = true;
  EXPECT_EQ(read("Look.\n\n" + call + '\n' + call), "Look.|" + as_read + as_read);
  EXPECT_EQ(read("Look.\n" + call + "\n</think>\n\n"), "Look.|" + as_read);
  EXPECT_EQ(read("Look.\n" + call + "\nDone."), "Look.|Done." + as_read);
  EXPECT_EQ(read(call + "\nNo.\n</think>\n\nYes."), call + "\nNo.|Yes.");
  EXPECT_EQ(read(call + "\n</think>\n\n" + call), call + '|' + as_read);
  EXPECT_EQ(read("```\n" + call), "```\n" + call + '|');
  is_whole = false;
  EXPECT_EQ(read(call + "\nOr"), call + "\nOr|");
}

TEST_F(ReadReply, RepairsACallWhoseMeaningIsClear) {
  EXPECT_EQ(read(without(call, "</function>")), '|' + as_read);
  EXPECT_EQ(read(without(call, "</tool_call>")), '|' + as_read);
  EXPECT_EQ(read(without(call, "</tool_call>") + call), '|' + as_read + as_read);
  EXPECT_EQ(read(without(call, "</tool_call>") + without(call, "<tool_call>")), '|' + as_read + as_read);
  EXPECT_EQ(read(call_of("if '<tool_call>' in s or '</tool_call>' in s:")),
            R"(||f {"a":"if '<tool_call>' in s or '</tool_call>' in s:"})");
  EXPECT_EQ(read(call_of("<parameter id='1'>\n</parameter>")),
            R"(||f {"a":"<parameter id='1'>\n</parameter>"})");
}

TEST_F(ReadReply, LeavesABrokenCallInTheContent) {
  for (const std::string& text : std::vector<std::string>{
           "<tool_call>f()</tool_call> b", "<tool_call><function=f><parameter=a>1</function></tool_call>",
           "<tool_call><function=f><parameter=a>1<parameter=b>2</parameter></function></tool_call>",
           call_of("1\n<parameter=b>\n2"), call_of("1\n</parameter>"),
           call_of("1\n</parameter>\n<parameter=a>\n2"),
           call_of("An example:\n" + call + '\n' + call + "\nThat is all.")}) {
    EXPECT_EQ(read(text), '|' + text);
    EXPECT_EQ(read(fmt::format("{}\n{}", text, call)), '|' + text + as_read);
  }
  is_whole = false;
  EXPECT_EQ(read(without(call, "\n</tool_call>")), '|' + without(call, "\n</tool_call>"));
}

TEST_F(ReadReply, StreamsWhatItReadsWholeWhereverTokensEnd) {
  const std::vector<std::string> parts{
      call,       call,           "<tool_call>", "</tool_call>",  "<think>",
      "</think>", "<function=f>", "</function>", "<parameter=a>", "</parameter>",
      "\n",       "\n\n",         "  ",          "```",           "`",
      "\"",       "> ",           "the",         "世界",          "stop"};
  std::mt19937 random(1);  // NOLINT(cert-*): the same cases every time.
  int with_calls = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string text;
    for (auto count = random() % 12; count > 0; --count) text += parts[random() % parts.size()];
    thinking = random() % 2 == 0;
    is_whole = random() % 4 != 0;
    stops.assign(random() % 2, "stop");
    SCOPED_TRACE(text);

    // A byte at a time, but for the tags.
    ReplyReader reader(tokenizer, thinking, tools, stops);
    TextStream stream(tokenizer);
    std::array<std::string, 2> streamed;
    const auto take = [&] {
      for (const ReplyPart part : {ReplyPart::reasoning, ReplyPart::content}) {
        std::string& so_far = streamed[static_cast<int>(part)];
        so_far += reader.text_of(part).substr(so_far.size());
      }
    };
    const auto push = [&](Token token) {
      if (!reader.met_stop_string()) reader.push(token, stream.push(token));
      take();
    };
    for (const Token token : tokenizer.encode(text)) {
      const std::string_view bytes = tokenizer.bytes_of(token);
      if (std::ranges::count(tags, bytes) > 0) {
        push(token);
      } else {
        for (const char& byte : bytes) push(tokenizer.find({&byte, 1}).value());
      }
    }
    reader.finish(is_whole);
    take();
    std::string all = streamed[0] + '|' + streamed[1];
    for (const Call& each : reader.calls()) all += '|' + each.name + ' ' + exact_json(each.arguments);
    ASSERT_EQ(all, read(text));
    with_calls += reader.calls().empty() ? 0 : 1;
  }
  EXPECT_GT(with_calls, 100);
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
