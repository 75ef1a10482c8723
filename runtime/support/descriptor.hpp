#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

namespace deltatune {

/// A system call's result. A failure becomes a std::system_error, for a caller who knows the file's name.
template <class Result>
Result or_throw(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

/// Owns an open file, or nothing if its number is negative.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int number() const { return number_; }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(number_, bytes.data(), bytes.size());
      if (count >= 0 || errno != EINTR) bytes.remove_prefix(or_throw(count));
    }
  }

 private:
  int number_;
};

}  // namespace deltatune
