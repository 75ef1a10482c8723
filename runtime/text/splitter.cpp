#include "runtime/text/splitter.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <string>

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::text {
namespace {

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string regex_error(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  return {message.begin(),
          message.begin() + std::max(pcre2_get_error_message(code, message.data(), message.size()), 0)};
}

// The patterns were written for an engine whose \s is Unicode's White_Space. PCRE2's also takes U+180E.
std::string in_pcre2_terms(std::string_view pattern) {
  std::string translated;
  while (!pattern.empty()) {
    const std::string_view unit = pattern.substr(0, pattern[0] == '\\' ? 2 : 1);
    translated += unit == "\\s" ? "\\p{White_Space}" : unit == "\\S" ? "\\P{White_Space}" : unit;
    pattern.remove_prefix(unit.size());
  }
  return translated;
}

}  // namespace

Splitter::Splitter(std::string_view pattern, std::string_view origin) {
  const std::string translated = in_pcre2_terms(pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(units_of(translated), translated.size(),
                            PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error,
                            &offset, nullptr),
              pcre2_code_free);
  if (!code_)
    throw bad_input("{}: the split pattern \"{}\" is not supported: {}", origin, excerpt(pattern),
                    regex_error(error));
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // Where this fails, the pattern is interpreted.
}

void Splitter::split(std::string_view text, const std::function<void(std::string_view)>& take) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> limits(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!match || !limits) throw std::bad_alloc();
  // Enough backtracking for a run of any length, but not for a pattern that backtracks exponentially.
  pcre2_set_match_limit(limits.get(), std::min<std::size_t>(100'000 + 16 * text.size(), UINT32_MAX));
  pcre2_set_heap_limit(limits.get(), 64 << 10);

  std::size_t done = 0;
  const auto cut_at = [&](std::size_t end) {
    if (end > done) take(text.substr(done, end - done));
    done = end;
  };
  while (done < text.size()) {
    const int result = pcre2_match(code_.get(), units_of(text), text.size(), done,
                                   PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, match.get(), limits.get());
    if (result == PCRE2_ERROR_NOMATCH) return cut_at(text.size());
    if (result < 0)
      throw bad_input("the tokenizer's split pattern fails on \"{}\": {}", excerpt(text.substr(done)),
                      regex_error(result));
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
    if (bounds[0] < done || bounds[1] <= bounds[0])
      throw bad_input("the tokenizer's split pattern does not move through the text");
    cut_at(bounds[0]);
    cut_at(bounds[1]);
  }
}

}  // namespace deltatune::text
