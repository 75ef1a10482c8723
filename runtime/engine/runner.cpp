#include "runtime/engine/runner.hpp"

#include <algorithm>
#include <utility>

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
    : weights_(std::move(weights)),
      plan_(std::move(plan)),
      token_count_(options.token_count > 0 ? std::min(options.token_count, shape().vocabulary)
                                           : shape().vocabulary),
      use_graphs_(options.graphs),
      turns_(device),
      pool_(device),
      workspace_(pool_, shape(), weights_->bytes, load_kernels(device, plan_, options.slice_limit),
                 options.may_shorten_slices) {}

const WorkspaceLayout& Runner::layout() {
  if (workspace_.will_move()) graphs_.clear();
  return workspace_.layout();
}

void Runner::run(std::span<Job> jobs, std::optional<Reading> reading) {
  for (auto pieces = pack(jobs); !pieces.empty(); pieces = pack(jobs)) {
    run_pass(pieces, reading);
    for (const auto& [job, ids] : pieces) {
      job->position += static_cast<int>(ids.size());
      job->ids = job->ids.subspan(ids.size());
    }
  }
}

/// A job is cut only at whole slices, as it would be alone.
std::vector<Runner::Piece> Runner::pack(std::span<Job> jobs) const {
  const int slice = workspace_.slice();
  std::vector<Piece> pieces;
  int room = slice;
  for (Job& job : jobs) {
    const int tokens = static_cast<int>(std::min<std::size_t>(job.ids.size(), slice));
    const int footprint = footprint_of(job.read_only ? std::max(tokens, 2) : tokens);
    if (tokens == 0 || footprint > room) continue;
    pieces.push_back({&job, job.ids.first(tokens)});
    room -= footprint;
    if (pieces.size() == most_sequences) break;
  }
  std::ranges::stable_sort(pieces, std::greater(), [](const Piece& piece) { return piece.ids.size(); });
  return pieces;
}

std::vector<kernels::Step> Runner::steps_of(std::span<const Piece> pieces) {
  std::byte* const passing_caches = layout().passing_caches;
  std::size_t passing_bytes = 0;
  std::vector<kernels::Step> steps;
  steps.reserve(pieces.size());
  int row = 0;
  for (const auto& [job, ids] : pieces) {
    kernels::Step& step = steps.emplace_back(job->state->step(static_cast<int>(ids.size()), job->position));
    step.first_row = std::exchange(row, row + step.tokens);
    if (!job->read_only) continue;

    const StateSizes& sizes = job->state->sizes();
    step.read_only = true;
    step.shared_cache = step.cache;
    step.shared_tokens = step.position;
    step.cache =
        map_cache(device(), sizes, sizes.matrices_per_layer, passing_caches + passing_bytes, step.tokens);
    step.cache.layer_rows = 0;
    passing_bytes += WorkspaceLayout::passing_cache_bytes(sizes, step.tokens);
  }
  if (passing_bytes > 0) device().fill(passing_caches, 0, passing_bytes);
  return steps;
}

void Runner::run_pass(std::span<const Piece> pieces, std::optional<Reading> reading) {
  const auto is_final = [](const Piece& piece) { return piece.ids.size() == piece.job->ids.size(); };
  // The next slice's first id is scored by this one's logits.
  const bool wants_logits = reading == Reading::scores || std::ranges::any_of(pieces, is_final);
  const std::vector<kernels::Step> steps = steps_of(pieces);
  const PassForm form = PassForm::of(steps, {wants_logits && !pieces.front().job->read_only, reading});

  const HostHeader on_host(form, steps);
  for (std::size_t i = 0; i < pieces.size(); ++i)
    std::ranges::copy(pieces[i].ids, on_host.get().ids + steps[i].first_row);
  const PassHeader on_device = on_host.upload(form, device(), layout().header);
  enqueue(form, on_device, on_host.get());

  if (reading) collect_readings(pieces, form);
  if (!form.yield.logits) return;
  std::vector<kernels::Verdict> verdicts(pieces.size());
  device().download(verdicts.data(), on_device.verdicts, std::span(verdicts).size_bytes());
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const bool is_finite = verdicts[i].bits != kernels::Verdict::not_finite;
    pieces[i].job->best_token = is_finite ? std::optional(verdicts[i].token()) : std::nullopt;
  }
}

void Runner::enqueue(const PassForm& form, const PassHeader& on_device, const PassHeader& on_host) {
  const PassResources resources{plan_, weights_->weights, token_count_, layout().readings, layout().scratch};
  const auto launches = [&] { enqueue_pass(device(), resources, form, on_device, on_host); };
  // Other forms are too many to come again.
  const bool recurs = form.last.sequences == 1 || form.is_one_step_each();
  if (!use_graphs_ || !recurs) return launches();
  auto graph = graphs_.find(form);
  if (graph == graphs_.end())
    graph = graphs_.emplace(form, is_capturable(plan_, form) ? device().record(launches) : Replay{}).first;
  graph->second ? graph->second() : launches();
}

void Runner::collect_readings(std::span<const Piece> pieces, const PassForm& form) {
  const bool scores = form.yield.reading == Reading::scores;
  const std::size_t width = shape().hidden;
  std::vector<float> values(scores ? form.last.sequences + form.rows : pieces.size() * width);
  device().download(values.data(), layout().readings, std::span(values).size_bytes());

  std::span<const float> of_rows = std::span(values).subspan(scores ? form.last.sequences : 0);
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    std::vector<float>& reading = pieces[i].job->reading;
    const std::size_t count = scores ? pieces[i].ids.size() : width;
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
