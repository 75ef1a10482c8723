#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string_view>

#include "tests/harness/failure.hpp"

namespace deltatune {

/// Whether `work` fails as bad input, with a message that has all the `words`.
inline testing::AssertionResult refuses(const std::function<void()>& work,
                                        std::initializer_list<std::string_view> words) {
  const std::string message = failure_of(ErrorKind::bad_input, work);
  for (const std::string_view word : words) {
    if (message.find(word) == std::string::npos) {
      return testing::AssertionFailure() << "no '" << word << "' in: " << message;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace deltatune
