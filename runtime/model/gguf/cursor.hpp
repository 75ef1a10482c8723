#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "runtime/support/errors.hpp"

namespace deltatune {

/// Reads a GGUF header from front to back, and never past the file's end.
class HeaderCursor {
 public:
  HeaderCursor(std::string_view file, std::string_view origin) : file_(file), origin_(origin) {}

  [[nodiscard]] std::size_t position() const { return position_; }

  template <class Number>
  Number number() {
    Number value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view string() { return take(number<std::uint64_t>()); }

  /// A count of things that each take a byte or more, checked before anything is allocated for them.
  std::size_t count(std::string_view things, std::size_t limit) {
    const auto claimed = number<std::uint64_t>();
    if (claimed > file_.size() - position_) {
      throw damaged(
          fmt::format("it counts {} {}, which is past the file's {} bytes", claimed, things, file_.size()));
    }
    if (claimed > limit)
      throw bad_input("{}: it counts {} {}, and the limit is {}", origin_, claimed, things, limit);
    return claimed;
  }

  [[nodiscard]] Error damaged(std::string_view sign) const {
    return bad_input("{} is truncated or damaged: {}; fetch it again", origin_, sign);
  }

 private:
  static constexpr std::size_t max_bytes = 64 << 20;

  std::string_view take(std::size_t bytes) {
    if (bytes > file_.size() - position_) {
      throw damaged(fmt::format("its header goes on past the file's {} bytes", file_.size()));
    }
    position_ += bytes;
    if (position_ > max_bytes)
      throw bad_input("{}: its header is over the limit of {} bytes", origin_, max_bytes);
    return file_.substr(position_ - bytes, bytes);
  }

  std::string_view file_, origin_;
  std::size_t position_ = 0;
};

}  // namespace deltatune
