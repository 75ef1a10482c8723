#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/cache/snapshot.hpp"
#include "runtime/state/fingerprint.hpp"

namespace deltatune {

/// The extents of a Snapshot's arrays, for a cache of `kv_rows` tokens.
struct StateExtents {
  StateExtents(const ModelShape& shape, std::size_t kv_rows);

  std::vector<std::size_t> recurrent, history, kv, mtp_kv;
};

struct SavedState {
  Snapshot snapshot;
  std::vector<Token> tokens;  ///< The latest ones, as far as they are known. Version 1 kept none.
};

/// Writes atomically, and never over weights or a state in a newer format. A state holds its prompt, so a
/// new file is for its owner alone.
void write_state(const std::filesystem::path& path, const SavedState& saved, const ModelShape& shape,
                 const Fingerprint& fingerprint);

/// A state that is damaged, newer or another model's is bad input. Errors begin with `origin`.
/// The cache is a view of `file`.
SavedState parse_state(std::string_view file, std::string_view origin, const ModelShape& shape,
                       const Fingerprint& fingerprint);

/// As parse_state. The result keeps the file mapped.
SavedState read_state(const std::filesystem::path& path, const ModelShape& shape,
                      const Fingerprint& fingerprint);

/// Reads the header alone.
int parse_state_length(std::string_view file, std::string_view origin);

}  // namespace deltatune
