// The `tune` command: checks its arguments, tunes each kind of card, and prints the results.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>
#include <set>

#include "runtime/cuda/open.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/support/text.hpp"
#include "tuner/model/commands.hpp"
#include "tuner/model/device_harness.hpp"
#include "tuner/model/tables.hpp"
#include "tuner/model/tune.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

/// Lists the cards in a child process, because a process that has initialised CUDA cannot fork workers.
std::vector<std::string> card_names() {
  Process lister([](Channel& channel) {
    for (const DeviceInfo& card : list_devices()) channel.send(card.name);
  });
  std::vector<std::string> names;
  const auto deadline = Clock::now() + Deadlines().set_up;
  while (auto name = lister.channel().receive(deadline)) names.push_back(std::move(*name));
  return names;
}

/// One card of each kind, since those of one name share a profile.
std::vector<int> cards_to_tune(const TuneArguments& arguments) {
  if (arguments.device) return {*arguments.device};
  const std::vector<std::string> names = card_names();
  if (names.empty()) return {0};  // Opening it will say what is missing.
  std::vector<int> indices;
  std::set<std::string> seen;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (seen.insert(names[index]).second) indices.push_back(static_cast<int>(index));
  }
  for (const std::string& file : {arguments.out, arguments.log, arguments.html}) {
    if (indices.size() > 1 && !file.empty()) {
      throw bad_input("{} can hold one card's results, and there are {} kinds of card; give --device N", file,
                      indices.size());
    }
  }
  return indices;
}

std::vector<Key> keys_for(const ModelShape& shape, const std::vector<int>& lengths) {
  if (lengths.empty()) return tuning_keys(shape);
  if (const int longest = std::ranges::max(lengths); longest > shape.max_positions) {
    throw bad_input("--tokens {}: this model takes at most {}", longest, shape.max_positions);
  }
  return tuning_keys(shape, lengths);
}

void check_operations(const std::vector<std::string>& names, const std::vector<Key>& keys) {
  for (const std::string& name : names) {
    if (std::ranges::any_of(keys, [&](const Key& key) { return is_named(key, name); })) continue;
    std::set<std::string> known;
    for (const Key& key : keys) known.insert(operation_of(key));
    throw bad_input("--only {}: this model at these lengths has only {}", excerpt(name),
                    fmt::join(known, ", "));
  }
}

void report(const TuneResult& result, Objective objective, std::ostream& results) {
  if (!result.model.entries.empty()) {
    results << printable(label_of(result.card)) << "\n\n" << render_tables(result.model, objective) << '\n';
  }
  const std::string file = printable(result.file.string());
  if (result.measured > 0) {
    results << fmt::format("Wrote {}: {} entries measured, {} already up to date.\n", file, result.measured,
                           result.up_to_date);
  } else if (result.up_to_date > 0) {
    results << fmt::format("{} entries of {} are up to date. Give --again to measure them afresh.\n",
                           result.up_to_date, file);
  }
  if (result.kept > 0) {
    results << fmt::format("Entries kept from an earlier and more thorough tune: {}.\n", result.kept);
  }
  if (result.unfinished > 0) {
    results << fmt::format("Entries that the budget left unfinished: {}. Run the same command to go on.\n",
                           result.unfinished);
  }
  if (objective == Objective::energy && result.measured + result.up_to_date > 0) {
    results << fmt::format("Its choices save energy, not time. Give --profile {} to use them.\n", file);
  }
  if (result.card.emulated) {
    results << fmt::format("These times say nothing of a real sm_{0} card; only --arch sm_{0} uses them.\n",
                           result.card.target_sm);
  }
  results.flush();
}

void tune_card(int index, const TuneArguments& arguments, const TuneOptions& options, std::ostream& results) {
  const auto open_harness = [&](const Warn& warn) {
    auto device = open_cuda_device({.index = index, .arch = arguments.arch, .warn = warn});
    return std::make_unique<DeviceHarness>(std::move(device), arguments.model, arguments.settings);
  };
  const TuneResult result = tune(open_harness, options);
  report(result, options.objective, results);
  if (!result.failed.empty()) {
    throw unavailable("nothing ran correctly for {} of the entries, such as {}; the messages above say why",
                      result.failed.size(), label_of(result.failed.front()));
  }
}

}  // namespace

void tune_cards(const TuneArguments& arguments, std::ostream& results, std::ostream& progress,
                const Warn& warn) {
  if (const double budget = arguments.budget_seconds.value_or(1); !std::isfinite(budget) || budget <= 0) {
    throw bad_input("--budget {}: give a positive number of seconds", budget);
  }
  require_only_precision(arguments.settings);
  TuneOptions options;
  options.shape = read_shape(arguments.model);
  options.out = arguments.out;
  options.settings = arguments.settings;
  options.warn = warn;
  options.keys = keys_for(options.shape, arguments.tokens);
  check_operations(arguments.only, options.keys);
  options.only = arguments.only;
  options.again = arguments.again;
  options.rounds = arguments.tokens.empty() && arguments.only.empty();
  options.has_mtp_block = with_any_mtp_block(options.shape, arguments.model).mtp.has_value();
  options.objective = arguments.objective;
  options.log = arguments.log;
  options.html = arguments.html;
  options.progress = [&](const std::string& line) { progress << printable(line) + '\n' << std::flush; };

  const std::vector<int> indices = cards_to_tune(arguments);
  if (arguments.budget_seconds) {
    options.budget_seconds = *arguments.budget_seconds / static_cast<double>(indices.size());
  }
  int failures = 0;
  for (const int index : indices) {
    try {
      tune_card(index, arguments, options, results);
    } catch (const Error& error) {
      if (indices.size() == 1) throw;
      warn(fmt::format("device {}: {}", index, error.what()));
      ++failures;
    }
  }
  if (failures > 0) throw unavailable("{} of {} kinds of card could not be tuned", failures, indices.size());
}

}  // namespace deltatune
