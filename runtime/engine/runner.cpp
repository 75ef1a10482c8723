#include "runtime/engine/runner.hpp"

#include <algorithm>
#include <utility>

#include "runtime/device/nvtx.hpp"
#include "runtime/sampling/card_sampler.hpp"

namespace deltatune {
namespace {

std::map<int, std::size_t> load_kernels(Device& device, const Plan& plan, int slice_limit) {
  const PassSurvey survey = survey_passes(plan, slice_limit);
  device.load(survey.kernel_list());
  return survey.scratch_by_slice;
}

}  // namespace

Runner::Runner(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
               const EngineOptions& options)
    : device_(device),
      weights_(std::move(weights)),
      plan_(std::move(plan)),
      cache_layout_(device_layout(plan_.shape(), plan_.target())),
      token_count_(options.token_count > 0 ? std::min(options.token_count, plan_.shape().vocabulary)
                                           : plan_.shape().vocabulary),
      use_graphs_(options.graphs),
      windows_(device),
      workspace_(device, plan_, weights_->bytes, load_kernels(device, plan_, options.slice_limit),
                 options.may_shorten_slices) {}

bool Runner::shorten_slices(bool is_alone) {
  const bool moved = workspace_.shorten_slices(is_alone);
  if (moved) graphs_.clear();
  return moved;
}

void Runner::restore_slices() {
  if (workspace_.restore_slices()) graphs_.clear();
}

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

/// An entry is cut only at whole slices, as it would be alone.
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

std::vector<kernels::Step> Runner::steps_of(std::span<const Chunk> chunks) const {
  std::vector<kernels::Step> steps;
  steps.reserve(chunks.size());
  int row = 0;
  for (const auto& [progress, ids] : chunks) {
    const SequenceState& sequence = *progress->entry->sequence;
    kernels::Step& step = steps.emplace_back(make_step(cache_layout_, sequence.state(), sequence.page_table(),
                                                       progress->position, static_cast<int>(ids.size())));
    step.first_row = std::exchange(row, row + step.tokens);
  }
  return steps;
}

/// Each step's pages become its prefix. Its own keys go to scratch, which holds one layer's at a time.
void Runner::make_read_only(std::span<kernels::Step> steps) {
  std::byte* const scratch = workspace_.layout().scratch_kv;
  std::size_t used = 0;
  scratch_pages_.clear();
  scratch_pages_.reserve(steps.size() + workspace_.slice() / kernels::page_tokens);  // So that none moves.
  for (kernels::Step& step : steps) {
    step.read_only = true;
    step.prefix = step.cache;
    step.prefix_tokens = step.position;
    step.cache = {scratch_pages_.data() + scratch_pages_.size(), step.tokens, 0};
    for (int row = 0; row < step.tokens; row += kernels::page_tokens)
      scratch_pages_.push_back(reinterpret_cast<Half*>(scratch + used + row * cache_layout_.row_bytes()));
    used += WorkspaceLayout::scratch_kv_bytes(cache_layout_, step.tokens);
  }
  device_.fill(scratch, 0, used);
}

void Runner::run_pass(std::span<const Chunk> chunks, const BatchOptions& options) {
  const NvtxRange range(chunks.front().ids.size() == 1 ? "decode pass" : "prefill pass");
  // The next slice's first id is scored by this one's logits.
  const bool wants_logits =
      options.reading == Reading::scores || std::ranges::any_of(chunks, &Chunk::is_last);
  std::vector<kernels::Step> steps = steps_of(chunks);
  if (!options.commit) make_read_only(steps);
  const PassForm form = PassForm::of(steps, {wants_logits && options.commit, options.reading});

  std::byte* const header = workspace_.layout().header;
  const std::vector<Half*> page_tables =
      pack_page_tables(steps, reinterpret_cast<Half**>(header + PassHeader::bytes_for(form)), windows_);
  const HostHeader on_host(form, steps, page_tables);
  for (std::size_t i = 0; i < chunks.size(); ++i)
    std::ranges::copy(chunks[i].ids, on_host.get().ids + steps[i].first_row);
  const PassHeader on_device = on_host.upload(form, device_, header);
  enqueue(form, on_device, on_host.get());

  sample(chunks);
  if (options.reading) collect_readings(chunks, form);
  if (form.yield.logits) collect_best_tokens(chunks, on_device);
}

void Runner::enqueue(const PassForm& form, const PassHeader& on_device, const PassHeader& on_host) {
  const PassResources resources{plan_, weights_->weights, token_count_, workspace_.layout().readings,
                                workspace_.layout().scratch};
  const auto launches = [&] { enqueue_pass(device_, resources, form, on_device, on_host); };
  // Other forms are too many to come again.
  const bool recurs = form.last.sequences == 1 || form.is_one_step_each();
  if (!use_graphs_ || !recurs) return launches();
  auto graph = graphs_.find(form);
  if (graph == graphs_.end())
    graph = graphs_.emplace(form, is_capturable(plan_, form) ? device_.record(launches) : Replay{}).first;
  graph->second ? graph->second() : launches();
}

/// The kernels follow the pass in the stream, so the host waits only once for both.
void Runner::sample(std::span<const Chunk> chunks) {
  std::vector<BatchEntry*> entries;
  std::vector<CardDraw> draws;
  for (const Chunk& chunk : chunks) {
    BatchEntry& entry = *chunk.progress->entry;
    if (!chunk.is_last() || !entry.needs_sampling()) continue;
    entries.push_back(&entry);
    draws.push_back({entry.sequence->state().logits, entry.sampler,
                     chunk.progress->position + static_cast<int>(chunk.ids.size())});
  }
  if (draws.empty()) return;
  const NvtxRange range("sample");
  Scratch scratch = workspace_.layout().scratch;
  std::vector<Drawn> drawn =
      card_sampler::draw(device_, scratch.take<std::byte>(0), plan_.shape().vocabulary, draws);
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i]->drawn = std::move(drawn[i]);
}

void Runner::collect_best_tokens(std::span<const Chunk> chunks, const PassHeader& on_device) {
  std::vector<kernels::Verdict> verdicts(chunks.size());
  device_.download(verdicts.data(), on_device.verdicts, std::span(verdicts).size_bytes());
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const bool is_finite = verdicts[i].bits != kernels::Verdict::not_finite;
    chunks[i].progress->best_token = is_finite ? std::optional(verdicts[i].token()) : std::nullopt;
  }
}

void Runner::collect_readings(std::span<const Chunk> chunks, const PassForm& form) {
  const bool scores = form.yield.reading == Reading::scores;
  const std::size_t width = plan_.shape().hidden;
  std::vector<float> values(scores ? form.last.sequences + form.rows : chunks.size() * width);
  device_.download(values.data(), workspace_.layout().readings, std::span(values).size_bytes());

  std::span<const float> of_rows = std::span(values).subspan(scores ? form.last.sequences : 0);
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    std::vector<float>& reading = chunks[i].progress->entry->reading;
    const std::size_t count = scores ? chunks[i].ids.size() : width;
    const std::span<const float> own = of_rows.first(count);
    of_rows = of_rows.subspan(count);
    if (scores) {
      reading.push_back(values[i]);
      reading.insert(reading.end(), own.begin(), own.end() - 1);
    } else if (reading.empty() || form.yield.reading == Reading::last_hidden) {
      reading.assign(own.begin(), own.end());
    } else {
      std::ranges::transform(reading, own, reading.begin(), std::plus());
    }
  }
}

}  // namespace deltatune
