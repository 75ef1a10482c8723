#include "cli/devices/devices.hpp"

#include "runtime/cuda/open.hpp"
#include "runtime/support/json.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

std::string sm_name(int sm) { return sm == 0 ? "" : fmt::format("sm_{}", sm); }

std::string cards_as_json(const std::vector<DeviceInfo>& cards) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json rows = Json::array();
  for (const DeviceInfo& card : cards) {
    rows.push_back({{"index", rows.size()},
                    {"name", printable(card.name)},
                    {"sm", card.sm},
                    {"arch", or_null(sm_name(card.target.sm))},
                    {"multiprocessors", card.target.multiprocessors},
                    {"memory_bytes", card.total_memory},
                    {"driver", card.driver},
                    {"nvrtc", or_null(card.compiler)}});
  }
  return rows.dump(2) + '\n';
}

std::string cards_as_table(const std::vector<DeviceInfo>& cards) {
  if (cards.empty()) return "No GPU found.\n";
  const auto or_none = [](const std::string& text) { return text.empty() ? "none" : text; };
  Table table{{{"device", Align::right},
               {"name"},
               {"SM"},
               {"kernels"},
               {"multiprocessors", Align::right},
               {"memory", Align::right},
               {"driver"},
               {"NVRTC"}}};
  for (const DeviceInfo& card : cards) {
    table.rows.push_back({std::to_string(table.rows.size()), card.name, sm_name(card.sm),
                          or_none(sm_name(card.target.sm)), std::to_string(card.target.multiprocessors),
                          fmt::format("{:.1f} GiB", static_cast<double>(card.total_memory) / (1 << 30)),
                          card.driver, or_none(card.compiler)});
  }
  return render_table(table);
}

}  // namespace

std::string report_devices(bool json, const Warn& warn) {
  const std::vector<DeviceInfo> cards = list_devices(warn);
  return json ? cards_as_json(cards) : cards_as_table(cards);
}

}  // namespace deltatune
