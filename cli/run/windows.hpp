#pragma once

#include <algorithm>
#include <vector>

namespace deltatune {

/// The tokens from `start` to `end` run as one sequence. Those before `first` are only context.
struct Window {
  int start, first, end;
};

/// Windows of `size` tokens, at least 2, that overlap by half, so that each token is scored once and late
/// ones with at least half a window before them.
inline std::vector<Window> windows_over(int tokens, int size) {
  std::vector<Window> windows;
  for (int first = 0; first < tokens; first = windows.back().end) {
    const int start = std::max(0, first - size / 2);
    windows.push_back({start, first, start + std::min(size, tokens - start)});
  }
  return windows;
}

}  // namespace deltatune
