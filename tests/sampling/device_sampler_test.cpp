// The kernels against the host's sampler.
#include "runtime/sampling/device_sampler.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "tests/simulator/on_device.hpp"

namespace deltatune {
namespace {

/// Whether next to no weight lies between two tokens, in the order in which the draw walks them.
bool are_next_in_line(Token a, Token b, const Sampler& sampler, const std::vector<float>& model_logits) {
  const Decoding& decoding = sampler.decoding();
  const std::vector<float> logits = sampler.adjusted(model_logits);
  const float largest = *std::max_element(logits.begin(), logits.end());
  const bool by_id = sampler.top_k() == 0 && decoding.sampling.top_p == 1;
  const auto place = [&](Token token) { return std::pair(by_id ? 0 : -logits.at(token), token); };
  const auto [first, last] = std::minmax({place(a), place(b)});
  double between = 0, total = 0;
  for (Token token = 0; token < sampler.token_count(); ++token) {
    const float weight = std::exp((logits[token] - largest) / decoding.sampling.temperature);
    if (weight < decoding.min_p) continue;
    total += weight;
    if (first < place(token) && place(token) < last) between += weight;
  }
  return between < 0x1p-22 * total;  // A card's exp is good to two units in the last place.
}

class CardSampler : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!IsSkipped()) use_vocabulary(on_gpu() ? 248320 : 9003, on_gpu() ? 248077 : 8701);
  }

  void use_vocabulary(int vocabulary, int tokens) {
    vocabulary_ = vocabulary;
    tokens_ = tokens;
    device().load(device_sampler::kernels_needed(vocabulary));
    scratch_ = device().allocate(device_sampler::scratch_bytes(vocabulary));
    device().fill(scratch_.get(), 0xff, device_sampler::scratch_bytes(vocabulary));
  }

  /// Normal logits, with padding that would win.
  std::vector<float> noise(float spread) {
    std::vector<float> logits(vocabulary_);
    std::normal_distribution<float> normal;
    for (float& logit : logits) logit = spread * normal(random_);
    std::fill(logits.begin() + tokens_, logits.end(), 5 * spread + 1);
    return logits;
  }

  /// Each decoding with several seeds, after a prompt and some generated tokens.
  std::vector<Sampler> samplers_for(const std::vector<Decoding>& decodings,
                                    std::span<const Token> history = {}) {
    std::vector<Sampler> samplers;
    for (Decoding decoding : decodings) {
      for (int i = 0; i < (on_gpu() ? 6 : 2); ++i) {
        decoding.sampling.seed = random_();
        Sampler& sampler = samplers.emplace_back(decoding, history.first(history.size() / 2), tokens_);
        for (const Token token : history.subspan(history.size() / 2)) sampler.add_generated(token);
      }
    }
    return samplers;
  }

  /// In one batch. A sampler's index is its position.
  std::vector<SampledToken> draw(const std::vector<float>& logits, const std::vector<Sampler>& samplers) {
    const std::size_t bytes = logits.size() * sizeof(float);
    const Buffer row = device().allocate(bytes);
    device().upload(row.get(), logits.data(), bytes);
    std::vector<SampleRequest> draws;
    draws.reserve(samplers.size());
    for (const Sampler& sampler : samplers)
      draws.push_back({reinterpret_cast<const float*>(row.get()), &sampler, static_cast<int>(draws.size())});
    std::vector<SampledToken> sampled = device_sampler::draw(device(), scratch_.get(), vocabulary_, draws);

    std::vector<float> after(logits.size());
    device().download(after.data(), row.get(), bytes);
    EXPECT_TRUE(after == logits) << "the logits changed";
    return sampled;
  }

  /// A card's exp is not the host's, which may tip a rare draw to the next token. The simulator's is.
  void expect_as_on_host(const std::vector<float>& logits, const std::vector<Sampler>& samplers) {
    const std::vector<SampledToken> sampled = draw(logits, samplers);
    ASSERT_EQ(sampled.size(), samplers.size());
    int may_tip = on_gpu() ? 3 : 0;
    for (int i = 0; i < std::ssize(sampled); ++i) {
      SCOPED_TRACE(testing::Message() << "draw " << i);
      const SampledToken expected = samplers[i].draw(logits, i);
      const Token token = sampled[i].token;
      if (token != expected.token && may_tip-- > 0 &&
          are_next_in_line(token, expected.token, samplers[i], logits))
        continue;
      EXPECT_EQ(token, expected.token);
      EXPECT_NEAR(sampled[i].log_probability, expected.log_probability, 1e-5);
      ASSERT_EQ(sampled[i].likeliest.size(), expected.likeliest.size());
      for (std::size_t j = 0; j < expected.likeliest.size(); ++j) {
        EXPECT_EQ(sampled[i].likeliest[j].token, expected.likeliest[j].token);
        EXPECT_NEAR(sampled[i].likeliest[j].log_probability, expected.likeliest[j].log_probability, 1e-5);
      }
    }
  }

  /// Every method, with every filter that it can meet.
  [[nodiscard]] std::vector<Decoding> every_mode(Decoding base = {}) const {
    std::vector<Decoding> decodings{base};
    for (const int top_k : {0, 20, 200, tokens_ * 2 / 3}) {
      for (const auto& [top_p, min_p] : {std::pair{1.0F, 0.0F}, {0.9F, 0.0F}, {1.0F, 0.3F}, {0.8F, 0.1F}}) {
        base.sampling = {0.9F, top_k, top_p};
        base.min_p = min_p;
        decodings.push_back(base);
      }
    }
    return decodings;
  }

  Buffer scratch_;
  int vocabulary_ = 0;
  int tokens_ = 0;
  std::mt19937_64 random_;
};

TEST_P(CardSampler, DrawsFromPeakedLogits) { expect_as_on_host(noise(3), samplers_for(every_mode())); }

TEST_P(CardSampler, DrawsFromLogitsThatTie) {
  std::vector<float> logits = noise(2);
  for (float& logit : logits) logit = std::round(logit);
  expect_as_on_host(logits, samplers_for(every_mode({.top_log_probabilities = 30})));
}

// More tokens tie than shared memory holds.
TEST_P(CardSampler, DrawsFromEqualLogits) {
  std::vector<float> logits(vocabulary_);
  for (int i = 0; i < vocabulary_; i += 3) logits[i] = -0.0F;
  expect_as_on_host(logits, samplers_for(every_mode({.top_log_probabilities = 256})));
}

TEST_P(CardSampler, DrawsFromANucleusOfMostTokens) {
  expect_as_on_host(noise(0.8F), samplers_for(std::vector<Decoding>(8, {.sampling = {1, 0, 0.95F}})));
}

TEST_P(CardSampler, RepeatsItselfToTheBitInAnyBatch) {
  const std::vector<float> logits = noise(0.8F);
  std::vector<Sampler> samplers = samplers_for(every_mode({.top_log_probabilities = 1}));
  const std::vector<SampledToken> sampled = draw(logits, samplers);
  for (const std::size_t count : {samplers.size(), samplers.size() / 4}) {
    samplers.erase(samplers.begin() + count, samplers.end());
    const std::vector<SampledToken> again = draw(logits, samplers);
    for (std::size_t i = 0; i < count; ++i) {
      EXPECT_EQ(again[i].token, sampled[i].token);
      EXPECT_EQ(again[i].log_probability, sampled[i].log_probability);
    }
  }
}

TEST_P(CardSampler, AppliesPenaltiesBiasAndTheAllowedSet) {
  const std::vector<float> logits = noise(3);
  std::vector<Token> history;
  Decoding decoding{.repetition_penalty = 1.3F,
                    .presence_penalty = 1.5F,
                    .frequency_penalty = 0.25F,
                    .top_log_probabilities = 3};
  for (Token token = 0; token < tokens_; ++token) {
    if (logits[token] > 6 || token < 600) history.insert(history.end(), 1 + token % 3, token);
    if (token % 5 != 0) decoding.allowed_tokens.push_back(token);
    if (token % 7 == 0) decoding.logit_bias[token] = token % 2 == 0 ? 2 : kernels::banned;
  }
  std::shuffle(history.begin(), history.end(), random_);
  expect_as_on_host(logits, samplers_for(every_mode(decoding), history));
}

TEST_P(CardSampler, PenalisesDraftsAsIfTheyWereGenerated) {
  std::vector<float> logits = noise(1);
  const std::vector<Token> drafts{300, 5000, 300, 9, tokens_, 300, 77};
  for (const Token token : {300, 5000, 9, 77, 78}) logits[token] = 9 + static_cast<float>(token % 7) / 8;
  Sampler sampler({.repetition_penalty = 1.01F,
                   .presence_penalty = 0.5F,
                   .frequency_penalty = 0.3F,
                   .logit_bias = {{300, 0.4F}}},
                  std::array{77}, tokens_);
  sampler.add_generated(9);
  const Buffer row = device().allocate(std::span(logits).size_bytes()),
               ids = device().allocate(std::span(drafts).size_bytes());
  device().upload(row.get(), logits.data(), std::span(logits).size_bytes());
  device().upload(ids.get(), drafts.data(), std::span(drafts).size_bytes());

  Sampler on_host = sampler;
  std::set<Token> winners;
  for (std::size_t count = 1; count <= drafts.size(); ++count) {
    on_host.add_generated(drafts[count - 1]);
    const SampleRequest request{reinterpret_cast<const float*>(row.get()),
                                &sampler,
                                0,
                                {reinterpret_cast<const Token*>(ids.get()), count}};
    const Token token =
        device_sampler::draw(device(), scratch_.get(), vocabulary_, {&request, 1}).front().token;
    EXPECT_EQ(token, on_host.draw(logits, 0).token) << count << " drafts";
    winners.insert(token);
  }
  EXPECT_GT(winners.size(), 1);
}

TEST_P(CardSampler, DrawsFromFewerTokensThanTopK) {
  expect_as_on_host(noise(1), samplers_for(every_mode({.allowed_tokens = {3, 4, 700, tokens_ - 1}})));
}

TEST_P(CardSampler, CopesWithExtremeValues) {
  const std::vector<Token> history{1, 2, 5, 900, 900, 5};
  std::vector<Decoding> decodings;
  for (const int top_k : {0, 20, 600}) {
    for (const float top_p : {1.0F, 0.7F}) {
      for (const float huge : {3e38F, -3e38F}) {
        decodings.push_back({.sampling = {1, top_k, top_p},
                             .presence_penalty = huge,
                             .frequency_penalty = huge,
                             .allowed_tokens = {5, 900}});
      }
      decodings.push_back({.sampling = {1e-42F, top_k, top_p}});
      decodings.push_back({.sampling = {3e38F, top_k, top_p}});
    }
    decodings.push_back({.sampling = {1, top_k, 1e-30F}, .logit_bias = {{8, -3e38F}}});
    decodings.push_back({.sampling = {1, top_k}, .min_p = 1});
  }
  expect_as_on_host(noise(3), samplers_for(decodings, history));
}

TEST_P(CardSampler, SplitsALargeBatchIntoRounds) {
  std::vector<Sampler> samplers;
  Decoding biased;
  for (Token token = 0; token < tokens_; ++token) biased.logit_bias[token] = static_cast<float>(token % 11);
  for (int i = 0; i < 140; ++i) {
    const Decoding own{.allowed_tokens = {i, 2 * i + 1}, .top_log_probabilities = i % 16 == 0 ? 2 : 0};
    samplers.emplace_back(i < 3 ? biased : own, std::span<const Token>(), tokens_);
  }
  expect_as_on_host(noise(3), samplers);
  EXPECT_TRUE(draw(noise(3), {}).empty());
}

TEST_P(CardSampler, SlowTakesAnyVocabulary) {
  for (const int vocabulary : {5, 300001}) {
    use_vocabulary(vocabulary, vocabulary);
    const std::vector<Decoding> decodings{
        {.sampling = {1}}, {.sampling = {1, 4}, .top_log_probabilities = 8}, {.sampling = {1, 0, 0.9F}}};
    std::vector<float> logits = noise(3);
    logits.back() = *std::max_element(logits.begin(), logits.end());
    expect_as_on_host(logits, samplers_for(decodings));
  }
}

const std::vector<Bench> sampling_benches{{.sm = 90, .title = "sampling"}};

INSTANTIATE_TEST_SUITE_P(Simulated, CardSampler, testing::ValuesIn(sampling_benches), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, CardSampler, testing::ValuesIn(on_the_gpu(sampling_benches)), OnDevice::name);

}  // namespace
}  // namespace deltatune
