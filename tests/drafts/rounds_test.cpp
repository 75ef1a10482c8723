// Rounds on each backend, under a scheduler that the test steps.
#include <random>

#include "runtime/model/mtp.hpp"
#include "runtime/reference/cpu_backend.hpp"
#include "runtime/serve/step_loop.hpp"
#include "tests/drafts/expected_drafts.hpp"
#include "tests/engine/engine_test.hpp"
#include "tests/model/tiny_mtp.hpp"
#include "tuner/workloads/decode_batch.hpp"

namespace deltatune {
namespace {

struct Job {
  std::vector<Token> prompt;
  CompletionOptions options;
  int first_step = 0;
};

/// Bans one token in seven, and others after each that is chosen.
class Rotating final : public Constraint {
 public:
  void fill_mask(std::uint32_t* mask, std::size_t words) override {
    for (std::size_t token = 0; token < 32 * words; ++token)
      mask[token / 32] |= (token % 7 != turn_ % 7 ? 1U : 0U) << token % 32;
  }
  void accept(Token token) override { turn_ += token; }

 private:
  std::size_t turn_ = 0;
};

class Rounds : public EngineTest {
 protected:
  static bool on_cpu() { return GetParam().title == "cpu"; }

  std::unique_ptr<Backend> backend(const Checkpoint& model) const {
    return on_cpu() ? make_cpu_backend(model) : engine(model, {.slice_limit = 256});
  }

  /// Each call starts with no cached prefixes, and must leak nothing.
  std::vector<Completion> serve(Backend& model, std::string_view draft, const std::vector<Job>& jobs) const {
    std::vector<Completion> completions;
    {
      PrefixCache prefixes(model.pool(), {HostMemory::unlimited, 0});
      const ServedModel served{model, prefixes, vocab, 1 << 16, DraftOption::parse(draft).fixed_policy()};
      StepLoop loop(served, {}, SteppedBy::caller);
      std::vector<std::shared_ptr<OutputQueue>> outputs;
      for (const Job& job : jobs) {
        for (int step = 0; step < job.first_step; ++step) loop.step();
        CompletionOptions options = job.options;
        if (options.constraint) options.constraint = std::make_shared<Rotating>();
        outputs.push_back(loop.submit(job.prompt, options));
      }
      for (const auto& output : outputs) {
        while (!output->wait_for({})) loop.step();
        completions.push_back(output->wait());
      }
    }
    EXPECT_EQ(model.pool().bytes_in_use(), 0);
    return completions;
  }

  /// Of one sequence, with the MTP block's drafts.
  static BatchEntry round_of(Backend& model, SequenceState& sequence, const Token& id, int depth) {
    BatchEntry entry{&sequence, {&id, 1}, nullptr, {DrafterKind::mtp, depth}};
    model.forward({&entry, 1});
    return entry;
  }

  Sandbox box;
  const std::string folder = write_tiny_mtp(box);
  const Checkpoint tiny = with_mtp_block(open_checkpoint(folder), folder, "");
  const Vocabulary vocab{.tokenizer = tiny.read_tokenizer_files().tokenizer,
                         .token_count = tiny.shape.vocabulary};
  const Json expected = expected_drafts();
};

TEST_P(Rounds, DraftWithTheTrainedBlocksLogits) {
  const auto model = backend(tiny);
  for (const Json& each : expected["drafts"]) {
    const std::vector<Token> ids = ids_in(each["ids"]);
    if (!on_cpu() && !on_gpu() && ids.size() > 65) continue;
    const auto prompt = model->start(static_cast<int>(ids.size()), nullptr);
    append_in_slices(*prompt, ids, 40);
    const Token next = each["next_id"];
    for (int depth = 1; depth <= 3; ++depth) {
      const auto sequence = prompt->fork(prompt->length() + 4);
      const BatchEntry entry = round_of(*model, *sequence, next, depth);
      const auto logits = sequence->download(sequence->round().draft_outputs().logits, tiny.shape.vocabulary);
      EXPECT_LT(relative_distance(logits, each["draft_logits"][depth - 1].get<std::vector<float>>()),
                on_cpu() ? 2e-4 : 0.03)
          << ids.size() << " tokens, depth " << depth;
      EXPECT_EQ(entry.draft.tokens.back(), each["draft_ids"][depth - 1]);
    }
  }
}

TEST_P(Rounds, TakeTheExpectedPasses) {
  if (!on_cpu() && !on_gpu()) GTEST_SKIP() << "too slow to simulate";
  const auto model = backend(tiny);
  for (int depth = 1; depth <= 3; ++depth) {
    int passes = 0, expected_passes = 0;
    for (const Json& each : expected["continuations"]) {
      const Completion completion =
          serve(*model, fmt::format("mtp:{}", depth), {{ids_in(each["ids"]), {.max_tokens = 64}}}).front();
      EXPECT_EQ(completion.tokens, ids_in(each["greedy_ids"]));
      EXPECT_EQ(completion.passes + completion.drafts_accepted, 63);
      if (on_cpu()) {
        EXPECT_EQ(completion.passes, each["passes"][depth - 1]);
      }
      passes += completion.passes;
      expected_passes += each["passes"][depth - 1].get<int>();
    }
    // The tokens are the same, so this is the ratio of tokens a pass.
    EXPECT_NEAR(1.0 * expected_passes / passes, 1, 0.05) << "depth " << depth;
  }
}

/// The state is held against a plain run's over the same tokens, and two plain runs against each other.
TEST_P(Rounds, LeaveNoTraceOfRejectedDrafts) {
  const int length = on_gpu() ? 2000 : 20;
  const auto model = backend(tiny);
  std::vector<Token> ids = ids_in(expected["continuations"][1]["ids"]);
  const auto drafted = model->start(length + 8, nullptr);
  drafted->append(ids);
  int rejected = 0;
  while (std::ssize(ids) < length) {
    ids.push_back(ids.size() % 5 == 0 ? static_cast<Token>(ids.size() % 1000) : drafted->best_token());
    const BatchEntry entry = round_of(*model, *drafted, ids.back(), 3);
    auto draft = entry.draft.tokens.begin();
    for (; draft != entry.draft.tokens.end() && *draft == drafted->best_token(); ++draft) {
      ASSERT_TRUE(drafted->keep_draft());
      ids.push_back(*draft);
    }
    rejected += static_cast<int>(entry.draft.tokens.end() - draft);
  }
  EXPECT_GT(rejected, 3);

  const auto plain = [&](std::size_t slice) {
    const auto sequence = model->start(length + 8, nullptr);
    append_in_slices(*sequence, ids, slice);
    return sequence->snapshot();
  };
  const auto decoded = [](const Snapshot& snapshot, std::span<const std::byte> rows) {
    std::vector<float> values(rows.size() / snapshot.kv_format.row_bytes() * snapshot.kv_format.channels);
    snapshot.kv_format.decode(rows.data(), values);
    return values;
  };
  const auto parts_of = [&](const Snapshot& s) {
    return std::array{s.recurrent, s.history, s.hidden, s.logits, decoded(s, s.kv), decoded(s, s.mtp_kv)};
  };
  const auto ours = parts_of(drafted->snapshot()), by_token = parts_of(plain(1)),
             by_slice = parts_of(plain(64));
  for (std::size_t part = 0; part < ours.size(); ++part) {
    // Single rows scatter too much to hold one distance against another.
    const bool is_state = part == 0 || on_cpu();
    const double drafted_distance = relative_distance(ours[part], by_token[part]),
                 plain_distance = relative_distance(by_slice[part], by_token[part]);
    EXPECT_LE(drafted_distance, is_state ? plain_distance : tolerance()) << "part " << part;
    RecordProperty(fmt::format("part_{}", part),
                   fmt::format("{:.2g} against {:.2g}", drafted_distance, plain_distance));
  }
}

/// The block's row for a prefix's last token depends on the token after it, even across the end of a page.
TEST_P(Rounds, ForksDoNotShareTheBlocksLastRow) {
  const auto model = backend(tiny);
  const int page = model->pool().layout().page_tokens;
  if (page > 64 && !on_gpu()) GTEST_SKIP() << "too slow to simulate";
  const auto parent = model->start(page + 1, nullptr);
  parent->append(prompt(page));
  const auto fork = parent->fork(page + 1);
  parent->append(IdList{5});
  const Snapshot before = parent->snapshot();
  fork->append(IdList{6});
  EXPECT_TRUE(std::ranges::equal(parent->snapshot().mtp_kv, before.mtp_kv));
  EXPECT_FALSE(std::ranges::equal(fork->snapshot().mtp_kv, before.mtp_kv));
}

TEST_P(Rounds, SurviveADraftThatOverflows) {
  Checkpoint model = tiny;
  constexpr Token poison = 7;
  std::vector<float> table = model.embedding.values();
  table[std::size_t{poison} * model.shape.hidden] = std::numeric_limits<float>::quiet_NaN();
  model.shape.tied_head = false;
  model.embedding.type = WeightType::f32;
  model.embedding.data = reinterpret_cast<const std::byte*>(table.data());
  const auto poisoned = backend(model);
  const IdList ids{11, 12, 13, 14};
  const auto drafted = poisoned->start(8, nullptr), plain = poisoned->start(8, nullptr);
  drafted->append(Ids(ids).first(1));
  round_of(*poisoned, *drafted, ids[1], 1);
  BatchEntry entry{drafted.get(), Ids(ids).subspan(2, 1), nullptr, {DrafterKind::lookup, 2, {5, poison}}};
  poisoned->forward({&entry, 1});
  EXPECT_FALSE(entry.failure || drafted->keep_draft());
  drafted->append(Ids(ids).last(1));
  append_in_slices(*plain, ids, 1);
  EXPECT_LE(relative_distance(drafted->logits(), plain->logits()), on_cpu() ? 0 : tolerance());
}

TEST_P(Rounds, CanBeTimedAmongPlainSteps) {
  const auto model = backend(tiny);
  DecodeBatch batch(device(), *model, 4, 2);
  for (const int depth : {1, 0}) EXPECT_GT(batch.time_step(DrafterKind::mtp, depth), 0);
}

class ExactRounds : public Rounds {
 protected:
  Job random_job(std::mt19937& random, int most_tokens) const {
    const auto chance = [&](double share) { return std::bernoulli_distribution(share)(random); };
    const Json& text = expected["continuations"][random() % 3];
    Job job{ids_in(text["ids"]),
            {.max_tokens = most_tokens - static_cast<int>(random() % 4)},
            static_cast<int>(random() % 3)};
    const std::vector<Token> sequel = ids_in(text["greedy_ids"]), start = job.prompt;
    if (chance(0.7)) {  // So that lookup has something to find.
      job.prompt.insert(job.prompt.end(), sequel.begin(), sequel.begin() + 8);
      job.prompt.insert(job.prompt.end(), start.end() - 4, start.end());
    }
    Decoding& decoding = job.options.decoding;
    if (chance(0.6))
      decoding.sampling = {
          .temperature = 0.6F, .top_k = chance(0.5) ? 20 : 0, .top_p = 0.95F, .seed = random()};
    if (chance(0.5)) std::tie(decoding.presence_penalty, decoding.frequency_penalty) = std::pair(0.8F, 0.7F);
    if (chance(0.3)) decoding.repetition_penalty = 1.1F;
    if (chance(0.3)) decoding.top_log_probabilities = 2;
    if (chance(0.2)) job.options.stop_strings = {vocab.tokenizer->decode(IdList{sequel[5]})};
    if (chance(0.25)) job.options.constraint = std::make_shared<Rotating>();
    if (chance(0.2))
      job.options.on_token = [left = 1 + random() % 6](const GeneratedToken&) mutable { return --left > 0; };
    return job;
  }
};

TEST_P(ExactRounds, GiveTheTokensOfPlainDecoding) {
  const auto model = backend(tiny);
  int proposed = 0, accepted = 0;
  for (unsigned seed = 0; seed < (on_cpu() ? 7U : 2U); ++seed) {
    std::mt19937 random(seed);
    std::vector<Job> jobs(on_cpu() ? 4 : 2);
    for (Job& job : jobs) job = random_job(random, on_cpu() ? 28 : 11);
    const std::vector<Completion> plain = serve(*model, "off", jobs);
    for (const std::string& draft :
         {fmt::format("mtp:{}", 1 + (seed + 2) % 4), fmt::format("lookup:{}", 1 + (seed + 1) % 7)}) {
      const std::vector<Completion> drafted = serve(*model, draft, jobs);
      for (std::size_t i = 0; i < jobs.size(); ++i) {
        SCOPED_TRACE(fmt::format("seed {}, {}, request {}", seed, draft, i));
        EXPECT_EQ(drafted[i].tokens, plain[i].tokens);
        EXPECT_EQ(drafted[i].text, plain[i].text);
        EXPECT_EQ(drafted[i].stop_reason, plain[i].stop_reason);
        if (on_cpu()) {
          EXPECT_EQ(drafted[i].log_probabilities, plain[i].log_probabilities);
        }
        proposed += drafted[i].drafts_proposed;
        accepted += drafted[i].drafts_accepted;
      }
    }
  }
  EXPECT_GT(accepted, 5);
  EXPECT_GT(proposed, accepted + 5);
}

const Bench on_the_cpu{.sm = 80, .title = "cpu"};

INSTANTIATE_TEST_SUITE_P(Simulated, Rounds, testing::Values(on_the_cpu, Bench{.sm = 90, .title = "defaults"}),
                         OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Simulated, ExactRounds,
                         testing::Values(on_the_cpu, Bench{.sm = 75, .title = "defaults"}), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Slow, Rounds,
                         testing::Values(Bench{.sm = 61, .title = "defaults"},
                                         Bench{.sm = 75, .title = "defaults"},
                                         Bench{.sm = 86, .settings = {"kv_bits=8"}, .title = "kv8"}),
                         OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Rounds, testing::Values(Bench{.on_gpu = true, .title = "defaults"}),
                         OnDevice::name);

}  // namespace
}  // namespace deltatune
