#include "tuner/bench/against_defaults.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/engine/engine.hpp"
#include "tuner/bench/passes.hpp"
#include "tuner/measure/blocks.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

using std::chrono_literals::operator""ms;

/// The scatter of fewer rounds says little about their noise.
constexpr std::size_t least_rounds = 12;
constexpr double wanted_noise = 0.0025;

/// Each A/B comparison makes new engines, and the two plans alternate in being made and timed first.
struct Series {
  std::size_t most_rounds;
  Pace pace;
};

/// Memory placement moves a short pass's time by up to a percent. At the power limit, the clock moves a long
/// pass's rounds by as much.
Series series_for(int tokens) {
  if (tokens < sustained_tokens) return {least_rounds, {.most_rounds = 1, .block = 30ms, .warm_up = 10ms}};
  return {40, {.least_rounds = 2, .most_rounds = 2}};
}

struct Pairing {
  std::string name;
  Series series;
  std::function<Stopwatch(const Passes&)> start;
  std::array<Blocks, 2> sides;  ///< The defaults first.

  [[nodiscard]] bool is_decided() const {
    const auto& [defaults, tuned] = sides;
    return tuned.ms.size() >= series.most_rounds || is_change_known(tuned.ms, defaults.ms);
  }
};

std::vector<Pairing> pairings_for(const ModelShape& shape, const std::vector<int>& lengths) {
  std::vector<Pairing> pairings;
  if (usual_decode_context + DecodeBatch::steps <= shape.max_positions) {
    pairings.push_back({fmt::format("decode/{}", usual_decode_context), series_for(1),
                        [](const Passes& passes) { return passes.decode(usual_decode_context, 1); }});
  }
  for (const int tokens : lengths) {
    pairings.push_back({fmt::format("prefill/{}", tokens), series_for(tokens),
                        [tokens](const Passes& passes) { return passes.prefill(tokens); }});
  }
  return pairings;
}

std::string render_pairings(const std::vector<Pairing>& pairings) {
  Table table{{{"under sustained load"}}};
  for (const char* title :
       {"default ms", "tuned ms", "change", "noise", "default MHz", "tuned MHz", "default W", "tuned W"})
    table.columns.push_back({title, Align::right});
  for (const Pairing& pairing : pairings) {
    const auto& [defaults, tuned] = pairing.sides;
    const PairedTimes change = compare_rounds(tuned.ms, defaults.ms);
    auto& row = table.rows.emplace_back(std::vector{pairing.name, fmt::format("{:.4g}", median(defaults.ms)),
                                                    fmt::format("{:.4g}", median(defaults.ms) * change.ratio),
                                                    fmt::format("{:+.2f}%", 100 * (change.ratio - 1)),
                                                    fmt::format("{:.2f}%", 100 * change.noise)});
    for (const double reading :
         {defaults.load.megahertz, tuned.load.megahertz, defaults.load.watts, tuned.load.watts})
      row.push_back(reading > 0 ? fmt::format("{:.0f}", reading) : "-");
  }
  return render_table(table);
}

}  // namespace

bool is_change_known(const Samples& tuned, const Samples& defaults) {
  if (tuned.size() < least_rounds) return false;
  const PairedTimes change = compare_rounds(tuned, defaults);
  return change.noise <= std::max(wanted_noise, std::abs(change.ratio - 1) / 3);
}

std::string race_against_defaults(Device& device, const std::string& model, const Plan& plan,
                                  const std::vector<int>& lengths) {
  require_room(device, plan);
  const auto weights = upload_weights(device, open_checkpoint(model));
  const std::array plans{Plan(plan.shape(), plan.target()), plan};
  std::vector<Pairing> pairings = pairings_for(plan.shape(), lengths);

  const auto engine_of = [&](int side) {
    return make_engine(device, weights, plans.at(side), {.may_shorten_slices = false});
  };
  for (Pairing& pairing : pairings) {
    const auto start = [&](Backend& engine) {
      return pairing.start({device, engine, plan.shape().vocabulary});
    };
    for (int meeting = 0; meeting % 2 == 1 || !pairing.is_decided(); ++meeting) {
      const std::array order{meeting % 2, 1 - meeting % 2};
      const auto first = engine_of(order[0]), second = engine_of(order[1]);
      const std::vector<Blocks> timed =
          time_sustained({start(*first), start(*second)}, device.sensors(), pairing.series.pace);
      for (std::size_t place = 0; place < order.size(); ++place) {
        for (const double each : timed[place].ms)
          pairing.sides.at(order.at(place)).add(each, timed[place].load);
      }
    }
  }
  return render_pairings(pairings);
}

}  // namespace deltatune
