#include <algorithm>

#include "deltatune/kernel_tuning.hpp"
#include "runtime/custom/function.hpp"
#include "runtime/custom/lookup.hpp"
#include "runtime/device/target.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune::custom {
namespace {

void measure(Resources& row, const Source& source, const Instance& instance) {
  const Binary binary =
      Compiler(options_for_card(row.sm, any_cuda_major, {})).binary_of(program_of(source, instance));
  row.registers = binary.registers();
  row.shared_bytes = binary.static_shared_bytes() + instance.launch.shared_bytes;
  row.spill_bytes = binary.spill_bytes();
  row.problem = obstacle_to(instance.launch, binary, row.sm).value_or("");
}

}  // namespace

std::vector<Resources> compile(const Kernel& kernel, const std::string& profile) {
  const Lookup lookup(kernel, {.profile = profile});
  const std::optional<Choice> by_default = lookup.default_choice();
  std::vector<Resources> rows;
  std::vector<Instance> instances;
  const auto add = [&](int sm, const Instance& instance) {
    const auto same = [&](const Resources& row) {
      return row.sm == sm && row.config.values == instance.config.values;
    };
    if (std::ranges::any_of(rows, same)) return;
    rows.push_back({sm, instance.config});
    instances.push_back(instance);
  };
  for (const int sm : known_generations) {
    if (by_default) add(sm, by_default->instance);
    for (const Record& record : lookup.records()) {
      if (generation_of(record.sm) == sm) add(sm, lookup.winner_of(record).instance);
    }
  }

  if (rows.empty())
    throw bad_input("the default of kernel {} was rejected, and it has no winner; tune it", kernel.name);

  std::vector<std::optional<Error>> errors(rows.size());
  parallel_for(rows.size(), [&](std::size_t i) {
    try {
      measure(rows[i], lookup.source(), instances[i]);
    } catch (const Error& error) {
      rows[i].problem = errors[i].emplace(error).what();
    }
  });
  if (std::ranges::all_of(errors, [](const auto& each) { return each.has_value(); })) {
    throw Error(errors.back()->kind(),
                fmt::format("kernel {} compiles for no generation:\n{}", kernel.name, errors.back()->what()));
  }
  return rows;
}

}  // namespace deltatune::custom
