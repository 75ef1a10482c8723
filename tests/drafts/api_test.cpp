// Drafts through the public API and the command line, on the CPU.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "runtime/api/completer.hpp"
#include "tests/api/models.hpp"
#include "tests/drafts/expected_drafts.hpp"
#include "tests/model/tiny_mtp.hpp"

namespace deltatune {
namespace {

using testing::HasSubstr;

class Drafts : public testing::Test {
 protected:
  [[nodiscard]] Model with(const char* draft) const { return Model(folder, {.device = cpu, .draft = draft}); }

  Sandbox box;
  const std::string folder = write_tiny_mtp(box);
  const Json text = expected_drafts()["continuations"][2];
  const std::vector<Token> ids = ids_in(text["ids"]), greedy = ids_in(text["greedy_ids"]);
};

TEST_F(Drafts, SaveASequenceItsPasses) {
  const Completion plain = prefilled(with("off"), ids).complete({.max_tokens = 64});
  EXPECT_EQ(std::tuple(plain.passes, plain.drafts_proposed), std::tuple(63, 0));
  const Completion drafted = prefilled(with("mtp:3"), ids).complete({.max_tokens = 64});
  EXPECT_EQ(drafted.tokens, greedy);
  EXPECT_EQ(drafted.passes, text["passes"][2]);
  EXPECT_EQ(drafted.passes + drafted.drafts_accepted, 63);
}

/// Whatever is done between two tokens finds the sequence as it would be without drafts.
TEST_F(Drafts, AreNeverSeenBetweenTokens) {
  const std::array models{with("off"), with("mtp:4")};
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::array<std::vector<std::vector<float>>, 2> seen;
    for (int side = 0; side < 2; ++side) {
      std::mt19937 random(seed);
      Sequence sequence = prefilled(models[side], ids, static_cast<int>(ids.size() + 24 + seed));
      const Decoding decoding{.sampling = {.temperature = seed % 2 == 0 ? 0 : 0.5F, .seed = seed},
                              .presence_penalty = 0.3F};
      Completer completer(RunningSequence::of(sequence), {.max_tokens = 40, .decoding = decoding});
      while (!completer.ended()) {
        completer.draw(RunningSequence::of(sequence));
        completer.append_sampled(RunningSequence::of(sequence));
        seen[side].push_back(sequence.logits());
        seen[side].push_back(sequence.hidden());
        const unsigned action = sequence.length() < sequence.capacity() ? random() % 16 : 15;
        if (action == 0) sequence.append({7});
        if (action == 1) seen[side].push_back(sequence.fork().score({9}));
        if (action == 2) sequence.generate(1);
        if (action == 3) {
          sequence.save(box.path("state"));
          sequence.reset();
          sequence.restore(box.path("state"));
        }
        if (action == 4) {
          const auto* state = static_cast<const float*>(sequence.view().recurrent.data);
          seen[side].emplace_back(state, state + 4096);
        }
      }
      EXPECT_EQ(completer.completion().stop_reason, StopReason::capacity);
      EXPECT_EQ(completer.completion().drafts_accepted > 0, side == 1);
    }
    EXPECT_TRUE(seen[0] == seen[1]) << "seed " << seed;
  }
}

TEST_F(Drafts, GoOnFromASavedStateWithOrWithoutTheBlocksCache) {
  const Model drafting = with("mtp:2"), plain = with("off");
  const auto go_on = [&](const Model& saver, const Model& loader) {
    prefilled(saver, ids).save(box.path("state"));
    Sequence sequence = loader.start();
    sequence.restore(box.path("state"));
    const Completion completion = sequence.complete({.max_tokens = 64});
    EXPECT_EQ(completion.tokens, greedy);
    return completion.drafts_accepted;
  };
  EXPECT_EQ(go_on(drafting, drafting), prefilled(drafting, ids).complete({.max_tokens = 64}).drafts_accepted);
  EXPECT_GT(go_on(plain, drafting), 0);
  EXPECT_EQ(go_on(drafting, plain), 0);
}

TEST_F(Drafts, AreAsGoodAfterAReusedPrefix) {
  Scheduler scheduler(with("mtp:2"));
  const Completion first = scheduler.submit(ids, {.max_tokens = 64}).wait();
  const Completion again = scheduler.submit(ids, {.max_tokens = 64}).wait();
  EXPECT_EQ(again.cached_tokens, ids.size());
  EXPECT_EQ(again.tokens, greedy);
  EXPECT_EQ(again.passes, text["passes"][1]);
  EXPECT_EQ(scheduler.statistics().drafts_accepted, first.drafts_accepted + again.drafts_accepted);
}

TEST_F(Drafts, GiveWayWhenMemoryIsShort) {
  const auto tokens_within = [&](const char* draft) {
    const int weights_mib = static_cast<int>(with(draft).info().memory.weights >> 20);
    const Model model(folder, {.device = cpu, .max_memory_mib = weights_mib + 2, .draft = draft});
    return Scheduler(model).submit(ids, {.max_tokens = 2000, .ignore_end_tokens = true}).wait();
  };
  const Completion plain = tokens_within("off"), drafted = tokens_within("lookup:7");
  EXPECT_EQ(drafted.stop_reason, StopReason::capacity);
  EXPECT_EQ(drafted.tokens, plain.tokens);
  EXPECT_GT(drafted.drafts_accepted, 0);
}

TEST_F(Drafts, AreReportedByTheCommandLine) {
  const std::string typed_ids = fmt::format("{}", fmt::join(ids, ","));
  const auto run = [&](const std::string& model, std::vector<std::string> more) {
    more.insert(more.begin(), {"deltatune", "run", "--device", "cpu", "--model", model, "--ids", typed_ids,
                               "--generate", "64", "--json"});
    return box.run(more);
  };
  const Json result = Json::parse(run(folder, {"--draft", "mtp:1"}).out);
  EXPECT_EQ(ids_in(result["generated_ids"]), greedy);
  EXPECT_EQ(result["passes"], text["passes"][0]);
  EXPECT_GE(result["drafts_proposed"], result["drafts_accepted"]);

  const ProgramResult no_block = run(tiny_model, {"--draft", "mtp:1"});
  EXPECT_EQ(no_block.exit_code, 2);
  EXPECT_THAT(no_block.err, HasSubstr("mtp_num_hidden_layers"));
  const ProgramResult foreign =
      run(odd_model, {"--draft-model", DELTATUNE_TEST_DATA "/tiny-gguf/grouped-Q4_K_M.gguf"});
  EXPECT_EQ(foreign.exit_code, 2);
  EXPECT_THAT(foreign.err, HasSubstr("another model"));
}

}  // namespace
}  // namespace deltatune
