#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace deltatune {

/// A card's clock and the power that it draws. Each is 0 where it is not known.
struct Load {
  double megahertz = 0;
  double watts = 0;

  bool operator==(const Load&) const = default;
};

/// A card's sensors. Any thread may read them, at any time. This base class reports nothing.
class Sensors {
 public:
  virtual ~Sensors() = default;

  /// Why timings may be off right now: another process on the card, or throttling. Empty if nothing is known.
  [[nodiscard]] virtual std::string disturbance() const { return {}; }

  /// Returns at once. On recent cards the power is the mean of the last second.
  [[nodiscard]] virtual Load load() const { return {}; }

  [[nodiscard]] virtual bool has_energy_counter() const { return false; }

  /// Blocks for about `window`, and returns the mean power over it from the energy counter.
  [[nodiscard]] virtual std::optional<double> meter_watts(std::chrono::milliseconds /*window*/) const {
    return std::nullopt;
  }
};

}  // namespace deltatune
