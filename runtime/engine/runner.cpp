#include "runtime/engine/runner.hpp"

#include <algorithm>
#include <utility>

#include "runtime/device/nvtx.hpp"
#include "runtime/engine/round.hpp"

namespace deltatune {
namespace {

std::map<int, std::size_t> load_kernels(Device& device, const Plan& plan, int slice_limit) {
  const PassDryRun dry_run = dry_run_passes(plan, slice_limit);
  device.load(dry_run.kernel_list());
  return dry_run.scratch_by_slice;
}

}  // namespace

Runner::Runner(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
               const EngineOptions& options)
    : device_(device),
      weights_(std::move(weights)),
      plan_(std::move(plan)),
      cache_layout_(device_layout(plan_)),
      token_count_(options.token_count > 0 ? std::min(options.token_count, plan_.shape().vocabulary)
                                           : plan_.shape().vocabulary),
      use_graphs_(options.graphs),
      windows_(device, cache_layout_),
      workspace_(device, plan_, weights_->bytes, load_kernels(device, plan_, options.slice_limit),
                 options.may_shorten_slices) {}

void Runner::run(std::span<Progress> batch, const BatchOptions& options) {
  std::vector<Chunk> without_ids;
  for (Progress& progress : batch) {
    if (progress.ids.empty()) without_ids.push_back({&progress, {}});
  }
  sample(without_ids);

  for (auto chunks = pack(batch, options.commit); !chunks.empty(); chunks = pack(batch, options.commit)) {
    run_pass(chunks, options);
    for (const auto& [progress, ids] : chunks) {
      progress->position += static_cast<int>(ids.size());
      progress->ids = progress->ids.subspan(ids.size());
    }
  }
}

/// Chunked prefill: an entry is cut only at whole slices, as it would be if it ran alone.
std::vector<Runner::Chunk> Runner::pack(std::span<Progress> batch, bool commit) const {
  const int slice = workspace_.slice();
  std::vector<Chunk> chunks;
  int room = slice;
  for (Progress& progress : batch) {
    const int tokens = static_cast<int>(std::min<std::size_t>(progress.ids.size(), slice));
    const int footprint = footprint_of(commit ? tokens : std::max(tokens, 2));
    const bool needs_a_state = !commit && tokens < std::ssize(progress.ids);
    if (tokens == 0 || footprint > room || needs_a_state) continue;
    chunks.push_back({&progress, progress.ids.first(tokens)});
    room -= footprint;
    if (chunks.size() == most_sequences) break;
  }
  std::ranges::stable_sort(chunks, std::greater(), [](const Chunk& chunk) { return chunk.ids.size(); });
  return chunks;
}

std::vector<kernels::SequenceInfo> Runner::infos_of(std::span<const Chunk> chunks) const {
  std::vector<kernels::SequenceInfo> infos;
  infos.reserve(chunks.size());
  int row = 0;
  for (const auto& [progress, ids] : chunks) {
    const SequenceState& sequence = *progress->entry->sequence;
    kernels::SequenceInfo& info =
        infos.emplace_back(make_sequence_info(cache_layout_, sequence.state(), sequence.page_table(),
                                              progress->position, static_cast<int>(ids.size())));
    info.first_row = std::exchange(row, row + info.tokens);
  }
  return infos;
}

/// Each sequence's pages become its prefix. Its new keys and values go to scratch, which holds one layer's at
/// a time.
void Runner::make_read_only(std::span<kernels::SequenceInfo> infos) {
  std::byte* const scratch = workspace_.layout().scratch_kv;
  std::size_t used = 0;
  scratch_pages_.clear();
  // So that pointers into it stay valid.
  scratch_pages_.reserve(infos.size() + workspace_.slice() / kernels::page_tokens);
  for (kernels::SequenceInfo& info : infos) {
    info.read_only = true;
    info.prefix = info.cache;
    info.prefix_tokens = info.position;
    info.cache = {scratch_pages_.data() + scratch_pages_.size(), info.tokens, 0};
    for (int row = 0; row < info.tokens; row += kernels::page_tokens)
      scratch_pages_.push_back(reinterpret_cast<Half*>(scratch + used + row * cache_layout_.row_bytes()));
    used += WorkspaceLayout::scratch_kv_bytes(cache_layout_, info.tokens);
  }
  device_.fill(scratch, 0, used);
}

void Runner::run_pass(std::span<const Chunk> chunks, const BatchOptions& options) {
  const NvtxRange range(chunks.front().ids.size() == 1 ? "decode pass" : "prefill pass");
  const bool fills_mtp_cache = options.commit && plan_.shape().mtp;
  // The next slice's first id is scored by this one's logits, and enters the MTP block with its hidden state.
  const bool wants_logits =
      options.reading == Reading::scores || fills_mtp_cache || std::ranges::any_of(chunks, &Chunk::is_last);
  std::vector<kernels::SequenceInfo> infos = infos_of(chunks);
  if (!options.commit) make_read_only(infos);
  const BatchShape batch_shape = BatchShape::of(
      infos,
      {.logits = wants_logits && options.commit, .reading = options.reading, .mtp_cache = fills_mtp_cache});
  const PassHeader on_device = launch(batch_shape, infos, [&](const PassHeader& header) {
    for (std::size_t i = 0; i < chunks.size(); ++i)
      std::ranges::copy(chunks[i].ids, header.ids + infos[i].first_row);
  });

  sample(chunks);
  if (options.reading) collect_readings(chunks, batch_shape);
  if (!batch_shape.outputs.logits) return;
  const std::vector<std::optional<Token>> best = best_tokens(on_device, chunks.size());
  for (std::size_t i = 0; i < chunks.size(); ++i) chunks[i].progress->best_token = best[i];
}

std::vector<std::vector<Token>> Runner::run_round(std::span<BatchEntry> batch) {
  const NvtxRange range("round");
  PassOutputs outputs{.logits = true, .mtp_cache = plan_.shape().mtp.has_value(), .is_round = true};
  for (const BatchEntry& entry : batch) {
    if (entry.draft.drafter == DrafterKind::mtp)
      outputs.mtp_drafts = std::max(outputs.mtp_drafts, entry.draft.count);
  }
  std::vector<kernels::SequenceInfo> infos = round_infos(batch);
  const BatchShape batch_shape = BatchShape::of(infos, outputs);
  const PassHeader on_device = launch(
      batch_shape, infos, [&](const PassHeader& header) { fill_round_header(header, batch_shape, batch); });

  sample_round(batch, infos, on_device.ids);
  const std::vector<std::optional<Token>> best =
      best_tokens(on_device, infos.back().first_row + infos.back().tokens);
  if (std::ranges::count(best, std::optional<Token>()) > 0) return {};
  std::vector<Token> ids(outputs.mtp_drafts > 0 ? best.size() : 0);
  if (!ids.empty()) device_.download(ids.data(), on_device.ids, std::span(ids).size_bytes());
  std::vector<std::vector<Token>> by_entry(batch.size());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    Draft& draft = batch[i].draft;
    const int first = infos[i].first_row;
    if (!ids.empty()) std::copy_n(ids.begin() + first + 1, draft.count, draft.tokens.begin());
    for (int row = 0; row < infos[i].tokens; ++row) by_entry[i].push_back(best[first + row].value());
  }
  return by_entry;
}

void Runner::replay(const SequenceCache& sequence) {
  struct Header {
    kernels::SequenceInfo info;
    kernels::DeltaLog log;
  };
  const Header header{make_sequence_info(cache_layout_, sequence.state(), {}, 0, 0),
                      log_of(sequence.round())};
  auto* on_device = reinterpret_cast<Header*>(workspace_.layout().header);
  device_.upload(on_device, &header, sizeof header);
  enqueue_replay(ops_, weights_->weights, &on_device->info, &on_device->log, 1);
}

/// Gives the device's copy of the header.
PassHeader Runner::launch(const BatchShape& batch_shape, std::span<kernels::SequenceInfo> infos,
                          const std::function<void(const PassHeader&)>& fill_header) {
  std::byte* const header = workspace_.layout().header;
  const std::vector<Half*> page_tables = pack_page_tables(
      infos, reinterpret_cast<Half**>(header + PassHeader::bytes_for(batch_shape)), windows_);
  const HostHeader on_host(batch_shape, infos, page_tables);
  fill_header(on_host.get());
  const PassHeader on_device = on_host.upload(batch_shape, device_, header);
  enqueue(batch_shape, on_device, on_host.get());
  return on_device;
}

void Runner::enqueue(const BatchShape& batch_shape, const PassHeader& on_device, const PassHeader& on_host) {
  const int generation =
      workspace_.generation() + (weights_->expert_cache ? weights_->expert_cache->prepare() : 0);
  const PassResources resources{weights_->weights, token_count_, workspace_.layout().readings,
                                workspace_.layout().scratch};
  const auto launches = [&] { enqueue_pass(ops_, resources, batch_shape, on_device, on_host); };
  // Other batch shapes are too varied to recur, so they get no CUDA graph.
  const bool recurs =
      batch_shape.last.sequences == 1 || batch_shape.is_one_step_each() || batch_shape.outputs.is_round;
  if (!use_graphs_ || !recurs) return launches();
  if (std::exchange(generation_of_graphs_, generation) != generation) graphs_.clear();
  auto graph = graphs_.find(batch_shape);
  if (graph == graphs_.end())
    graph =
        graphs_.emplace(batch_shape, is_capturable(ops_, batch_shape) ? device_.record(launches) : Replay{})
            .first;
  graph->second ? graph->second() : launches();
}

void Runner::sample(std::span<const Chunk> chunks) {
  std::vector<SampleRequest> draws;
  std::vector<SampledToken*> results;
  for (const Chunk& chunk : chunks) {
    BatchEntry& entry = *chunk.progress->entry;
    if (!chunk.is_last() || !entry.needs_sampling()) continue;
    draws.push_back({entry.sequence->state().logits, entry.sampler,
                     chunk.progress->position + static_cast<int>(chunk.ids.size())});
    results.push_back(&entry.sampled);
  }
  draw(draws, results);
}

/// Each row draws as if the drafts up to it had been chosen.
void Runner::sample_round(std::span<BatchEntry> batch, std::span<const kernels::SequenceInfo> infos,
                          const Token* ids) {
  std::vector<SampleRequest> draws;
  std::vector<SampledToken*> results;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    BatchEntry& entry = batch[i];
    for (int row = 0; entry.needs_sampling() && row < infos[i].tokens; ++row) {
      draws.push_back({entry.sequence->round().outputs(row).logits, entry.sampler,
                       infos[i].position + row + 1, std::span(ids + infos[i].first_row + 1, row)});
      results.push_back(&entry.sampled_after(row));
    }
  }
  draw(draws, results);
}

/// The sampling kernels follow the pass in the stream, so the host synchronises only once for both.
void Runner::draw(std::span<const SampleRequest> draws, std::span<SampledToken* const> results) {
  if (draws.empty()) return;
  const NvtxRange range("sample");
  Scratch scratch = workspace_.layout().scratch;
  std::vector<SampledToken> sampled =
      device_sampler::draw(device_, scratch.take<std::byte>(0), plan_.shape().vocabulary, draws);
  for (std::size_t i = 0; i < results.size(); ++i) *results[i] = std::move(sampled[i]);
}

/// None for a row with a logit that is not finite.
std::vector<std::optional<Token>> Runner::best_tokens(const PassHeader& on_device, std::size_t count) {
  std::vector<kernels::ArgmaxResult> results(count);
  device_.download(results.data(), on_device.argmax_results, std::span(results).size_bytes());
  std::vector<std::optional<Token>> tokens(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (results[i].bits != kernels::ArgmaxResult::not_finite) tokens[i] = results[i].token();
  }
  return tokens;
}

void Runner::collect_readings(std::span<const Chunk> chunks, const BatchShape& batch_shape) {
  const bool scores = batch_shape.outputs.reading == Reading::scores;
  const std::size_t width = plan_.shape().hidden;
  std::vector<float> values(scores ? batch_shape.last.sequences + batch_shape.rows : chunks.size() * width);
  device_.download(values.data(), workspace_.layout().readings, std::span(values).size_bytes());

  std::span<const float> of_rows = std::span(values).subspan(scores ? batch_shape.last.sequences : 0);
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    std::vector<float>& reading = chunks[i].progress->entry->reading;
    const std::size_t count = scores ? chunks[i].ids.size() : width;
    const std::span<const float> own = of_rows.first(count);
    of_rows = of_rows.subspan(count);
    if (scores) {
      reading.push_back(values[i]);
      reading.insert(reading.end(), own.begin(), own.end() - 1);
    } else if (reading.empty() || batch_shape.outputs.reading == Reading::last_hidden) {
      reading.assign(own.begin(), own.end());
    } else {
      std::ranges::transform(reading, own, reading.begin(), std::plus());
    }
  }
}

}  // namespace deltatune
