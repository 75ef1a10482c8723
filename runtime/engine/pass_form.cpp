#include "runtime/engine/pass_form.hpp"

#include <algorithm>

#include "kernels/deltanet/mixer.hpp"
#include "runtime/support/rounding.hpp"

namespace deltatune {
namespace {

int latest_position(std::span<const kernels::Step> steps) {
  return std::ranges::max(steps, {}, &kernels::Step::position).position;
}

Group group_of(std::span<const kernels::Step> steps) {
  const int longest = steps.front().tokens;
  const int count = static_cast<int>(steps.size());
  const int tokens =
      count == 1 || longest == 1 ? padded_rows(longest) : std::max(few_tokens, power_of_two_from(longest));
  return {tokens, longest == 1 ? padded_rows(count) : count, typical_context(tokens, latest_position(steps))};
}

}  // namespace

int footprint_of(int tokens) {
  if (tokens == 1 || tokens > longest_in_a_group) return tokens;
  return std::max(kernels::largest_chunk, power_of_two_from(tokens));
}

PassForm PassForm::of(std::span<const kernels::Step> steps, const Yield& yield) {
  int rows = 0;
  int last_position = 0;
  for (const kernels::Step& step : steps) {
    rows += step.tokens;
    last_position = std::max(last_position, step.position + step.tokens - 1);
  }
  PassForm form{.rows = padded_rows(rows),
                .last = {1, padded_rows(static_cast<int>(steps.size())), typical_context(1, last_position)},
                .yield = yield};
  while (!steps.empty()) {
    const int footprint = footprint_of(steps.front().tokens);
    const auto alike = std::ranges::count_if(
        steps, [&](const auto& step) { return footprint_of(step.tokens) == footprint; });
    const std::size_t count = footprint > longest_in_a_group ? 1 : alike;
    form.groups.push_back(group_of(steps.first(count)));
    steps = steps.subspan(count);
  }
  return form;
}

int PassForm::step_count() const {
  int count = 0;
  for (const Group& group : groups) count += group.sequences;
  return std::max(count, last.sequences);
}

PassHeader::PassHeader(const PassForm& form, Scratch space)
    : verdicts(space.take<kernels::Verdict>(form.last.sequences)),
      steps(space.take<kernels::Step>(form.step_count())),
      last_steps(form.is_one_step_each() ? steps : space.take<kernels::Step>(form.last.sequences)),
      ids(space.take<Token>(form.rows + 1)),
      page_tables(space.take<kernels::Half*>(0)) {}

std::size_t PassHeader::bytes_for(const PassForm& form) {
  std::size_t bytes = 0;
  static_cast<void>(PassHeader(form, Scratch::unbacked(bytes)));
  return bytes;
}

HostHeader::HostHeader(const PassForm& form, std::span<const kernels::Step> steps,
                       std::span<kernels::Half* const> page_tables)
    : bytes_(PassHeader::bytes_for(form) + page_tables.size_bytes()),
      storage_(bytes_ / sizeof(kernels::Step) + 1),
      header_(form, {reinterpret_cast<std::byte*>(storage_.data()), bytes_}) {
  std::ranges::copy(page_tables, header_.page_tables);
  // Steps that pad the launch have no tokens, and the first one's valid addresses.
  kernels::Step padding = steps.front();
  padding.tokens = 0;
  padding.first_row = 1;
  padding.read_only = true;
  std::fill(std::ranges::copy(steps, header_.steps).out, header_.steps + form.step_count(), padding);
  for (int i = 0; header_.last_steps != header_.steps && i < form.last.sequences; ++i) {
    kernels::Step& last = header_.last_steps[i] = header_.steps[i];
    if (last.tokens == 0) continue;
    last.position += last.tokens - 1;
    last.tokens = 1;
    last.first_row = i;
  }
}

PassHeader HostHeader::upload(const PassForm& form, Device& device, std::byte* to) const {
  device.upload(to, storage_.data(), bytes_);
  std::size_t used = 0;
  return {form, {to, used}};
}

}  // namespace deltatune
