#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/custom/winners.hpp"

namespace deltatune::custom {

/// What a description and a profile offer between them. The kernel must outlive it.
class Lookup {
 public:
  struct Found {
    Instance instance;
    std::string match;  ///< As LoadedKernel::match.
  };

  Lookup(const Kernel& kernel, const LoadOptions& options);

  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] Found for_card(const std::string& name, int sm) const;
  [[nodiscard]] std::optional<Instance> default_instance() const;

  /// Those that still apply, the latest first.
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }
  [[nodiscard]] Instance winner_of(const Record& record) const;

 private:
  const Kernel& kernel_;
  std::vector<Record> records_;
  Source source_;
};

}  // namespace deltatune::custom
