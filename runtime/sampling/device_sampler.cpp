#include "runtime/sampling/device_sampler.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/sampling/launch.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::device_sampler {
namespace {

using namespace kernels::sampling;
using kernels::ceil_div;

static_assert(max_top_log_probabilities <= Workspace::pool_capacity);

/// Beyond this, a shortlist is no longer short.
constexpr int max_shortlist = 256;

constexpr std::size_t aligned(std::size_t bytes) { return (bytes + 255) / 256 * 256; }

/// The parts of the scratch, in order, and their sizes in bytes.
struct Layout {
  static constexpr std::size_t max_copies_bytes = std::size_t{52} << 20;

  explicit Layout(int vocabulary) : tiles(ceil_div(vocabulary, tile_logits)) {}

  int tiles;
  std::size_t copy_bytes = std::size_t{sizeof(float)} * tiles * tile_logits;
  std::size_t max_copies = std::clamp<std::size_t>(max_copies_bytes / copy_bytes, 1, max_rows);

  /// The rows, and then lists. These have room for a row that adjusts every token, and its allowed set.
  std::size_t inputs =
      aligned(max_rows * sizeof(Row)) + (sizeof(kernels::Adjustment) / sizeof(float) + 1) * copy_bytes;
  std::size_t results = aligned(sizeof(Result) * max_rows * (1 + max_top_log_probabilities));
  std::size_t notes = aligned(sizeof(TileSummary) * max_rows * tiles);
  std::size_t histograms = aligned(max_rows * sizeof(Histogram));
  std::size_t copies = max_copies * copy_bytes;
};

Method method_of(const Sampler& sampler) {
  const int top_k = sampler.top_k();
  if (top_k == 0) return sampler.decoding().sampling.top_p < 1 ? Method::histogram : Method::by_id;
  return top_k == 1 ? Method::greedy : top_k <= max_shortlist ? Method::shortlist : Method::histogram;
}

/// As many draws as the scratch holds, with one upload and one download.
class DrawBatch {
 public:
  /// Takes draws from the front, and at least one.
  DrawBatch(std::byte* scratch, int vocabulary, std::span<const SampleRequest> draws)
      : vocabulary_(vocabulary), layout_(vocabulary), scratch_(scratch) {
    draws = draws.first(std::min<std::size_t>(draws.size(), max_rows));
    inputs_.resize(aligned(draws.size() * sizeof(Row)));
    for (const SampleRequest& draw : draws) {
      if (!has_room_for(draw)) break;
      add(draw);
    }
    std::memcpy(inputs_.data(), rows_.data(), rows_.size() * sizeof(Row));
  }

  void launch(Device& device) const {
    const int count = static_cast<int>(rows_.size());
    const auto* rows = reinterpret_cast<const Row*>(scratch_);
    device.upload(scratch_, inputs_.data(), inputs_.size());
    device.launch(kernels::ApplyPenalties{vocabulary_},
                  {ceil_div(layout_.tiles, kernels::ApplyPenalties::warps), count}, {rows});

    if (const int weighed = static_cast<int>(std::ranges::count_if(rows_, &Row::is_weighed)); weighed > 0) {
      // Each block pays for a whole histogram, so there are only enough to fill the card.
      const int blocks = std::clamp(device.info().target.multiprocessors / weighed, 1,
                                    ceil_div(layout_.tiles, kernels::warp_size));
      device.launch(kernels::SumProbabilities{vocabulary_}, {blocks, count}, {rows});
    }

    device.launch(kernels::SampleToken{vocabulary_}, {count}, {rows});
    if (result_count_ > rows_.size()) device.launch(kernels::TopLogprobs{vocabulary_}, {count}, {rows});
  }

  void collect(Device& device, std::vector<SampledToken>& all) const {
    std::vector<Result> results(result_count_);
    device.download(results.data(), results_, results.size() * sizeof(Result));
    auto result = results.begin();
    for (const Row& row : rows_) {
      SampledToken& sampled = all.emplace_back(SampledToken{result->token, result->log_probability});
      for (++result; std::ssize(sampled.likeliest) < row.reported; ++result)
        sampled.likeliest.push_back({result->token, result->log_probability});
    }
  }

 private:
  static std::size_t list_bytes(const Sampler& sampler) {
    return aligned(sampler.allowed().size_bytes()) + aligned(sampler.adjustments().size_bytes());
  }

  static int penalised_drafts(const SampleRequest& draw) {
    return draw.sampler->has_penalties() ? static_cast<int>(draw.drafts.size()) : 0;
  }

  static bool adjusts(const SampleRequest& draw) {
    return list_bytes(*draw.sampler) > 0 || penalised_drafts(draw) > 0;
  }

  [[nodiscard]] bool has_room_for(const SampleRequest& draw) const {
    return !adjusts(draw) ||
           (copy_count_ < layout_.max_copies && inputs_.size() + list_bytes(*draw.sampler) <= layout_.inputs);
  }

  /// Gives the list's address on the device, or null for an empty one.
  template <class Item>
  const Item* stage(std::span<const Item> list) {
    if (list.empty()) return nullptr;
    const std::size_t offset = inputs_.size();
    inputs_.resize(offset + aligned(list.size_bytes()));
    std::memcpy(inputs_.data() + offset, list.data(), list.size_bytes());
    return reinterpret_cast<const Item*>(scratch_ + offset);
  }

  void add(const SampleRequest& draw) {
    const Sampler& sampler = *draw.sampler;
    const Decoding& decoding = sampler.decoding();
    std::byte* copy = adjusts(draw) ? copies_ + copy_count_++ * layout_.copy_bytes : nullptr;
    rows_.push_back({.model_logits = draw.logits,
                     .tokens = sampler.token_count(),
                     .allowed = stage(sampler.allowed()),
                     .adjustments = stage(sampler.adjustments()),
                     .adjustment_count = static_cast<int>(sampler.adjustments().size()),
                     .penalties = sampler.penalties(),
                     .drafts = draw.drafts.data(),
                     .draft_count = penalised_drafts(draw),
                     .adjusted = reinterpret_cast<float*>(copy),
                     .method = method_of(sampler),
                     .temperature = decoding.sampling.temperature,
                     .top_k = sampler.top_k(),
                     .top_p = decoding.sampling.top_p,
                     .min_p = decoding.min_p,
                     .reported = sampler.reported(),
                     .seed = decoding.sampling.seed,
                     .position = draw.position,
                     .tiles = reinterpret_cast<TileSummary*>(notes_) + rows_.size() * layout_.tiles,
                     .histogram = reinterpret_cast<Histogram*>(histograms_) + rows_.size(),
                     .results = reinterpret_cast<Result*>(results_) + result_count_});
    result_count_ += 1 + sampler.reported();
  }

  int vocabulary_;
  Layout layout_;
  std::byte* scratch_;
  std::byte* results_ = scratch_ + layout_.inputs;
  std::byte* notes_ = results_ + layout_.results;
  std::byte* histograms_ = notes_ + layout_.notes;
  std::byte* copies_ = histograms_ + layout_.histograms;

  std::vector<Row> rows_;
  std::vector<std::byte> inputs_;
  std::size_t result_count_ = 0;
  std::size_t copy_count_ = 0;
};

}  // namespace

std::vector<KernelSpec> kernels_needed(int vocabulary) {
  if (vocabulary > max_vocabulary)
    throw unavailable("a card can sample from {} tokens at most, and the model has {}", max_vocabulary,
                      vocabulary);
  return {spec_of(kernels::ApplyPenalties{vocabulary}), spec_of(kernels::SumProbabilities{vocabulary}),
          spec_of(kernels::SampleToken{vocabulary}), spec_of(kernels::TopLogprobs{vocabulary})};
}

std::size_t scratch_bytes(int vocabulary) {
  const Layout layout(vocabulary);
  return layout.inputs + layout.results + layout.notes + layout.histograms + layout.copies;
}

std::vector<SampledToken> draw(Device& device, std::byte* scratch, int vocabulary,
                               std::span<const SampleRequest> draws) {
  std::vector<SampledToken> sampled;
  sampled.reserve(draws.size());
  while (sampled.size() < draws.size()) {
    const DrawBatch batch(scratch, vocabulary, draws.subspan(sampled.size()));
    batch.launch(device);
    batch.collect(device, sampled);
  }
  return sampled;
}

}  // namespace deltatune::device_sampler
