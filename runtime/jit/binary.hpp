#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace deltatune {

/// A compiled kernel.
struct Binary {
  std::string code;  ///< CUBIN or PTX.
  std::string log;   ///< All that the compiler said: warnings, and for a CUBIN the assembler's report.

  /// From ptxas's report, so 0 for PTX. The last two are bytes per thread.
  [[nodiscard]] int registers() const;
  [[nodiscard]] int spill_bytes() const;
  [[nodiscard]] int stack_bytes() const;
  [[nodiscard]] int static_shared_bytes() const;

  /// What __launch_bounds__ allows a block of a Program's kernel, if it is a CUBIN that says.
  [[nodiscard]] std::optional<int> most_threads() const;

  /// Of a Program: the symbol of its kernel, which the log keeps.
  [[nodiscard]] std::string entry_point() const;
  void name_entry_point(const std::string& symbol);
};

/// Atomically and with a checksum. The file begins with the code, so cuobjdump and nvdisasm can read it.
void write_binary(const std::filesystem::path& path, const Binary& binary);

/// Empty if the file is missing, unreadable or damaged.
std::optional<Binary> read_binary(const std::filesystem::path& path);

}  // namespace deltatune
