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

/// What a card tells of itself. Any thread may ask, at any time. By itself this is a card that tells nothing.
class Sensors {
 public:
  virtual ~Sensors() = default;

  /// Why timings may be off right now: another process on the card, or throttling. Empty if nothing is known.
  [[nodiscard]] virtual std::string disturbance() const { return {}; }

  /// Quick. On recent cards the power is the mean of the last second.
  [[nodiscard]] virtual Load load() const { return {}; }

  [[nodiscard]] virtual bool has_energy_counter() const { return false; }

  /// Waits for about that long, and gives the mean power meanwhile by the energy counter.
  [[nodiscard]] virtual std::optional<double> meter_watts(std::chrono::milliseconds /*window*/) const {
    return std::nullopt;
  }
};

}  // namespace deltatune
