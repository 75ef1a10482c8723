// How a launch infers its problem size from the kernel's arguments.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/custom/source.hpp"

namespace deltatune::custom {

using Size = std::vector<std::int64_t>;

/// A size of 64 is also one of 64 by 1.
bool same_size(Size first, Size second);

/// They must be one for each size, and differ from each other and from the knobs.
void check_size_names(const Kernel& kernel);

/// What a tune saw of the kernel's integer arguments.
struct SizeArguments {
  /// For each size, the arguments that give it. There are several where only their values tell, and are
  /// equal.
  std::vector<std::vector<std::size_t>> sources;

  /// The values of those that an unnamed size with no argument of its own may have been worked out from.
  std::map<std::size_t, std::int64_t> pinned;
};

SizeArguments size_arguments_of(const Kernel& kernel, const Source& source,
                                const std::vector<Parameter>& arguments);

class SizeReader {
 public:
  /// Where no tune has seen the arguments, only the names of the kernel's parameters are there to go by.
  SizeReader(const Source& source, Size loaded, const std::vector<std::string>& names,
             const std::optional<SizeArguments>& seen);

  /// Infers the size. Arguments that may imply a larger problem than the inferred one are bad input.
  [[nodiscard]] Size read(const std::vector<Parameter>& arguments) const;

 private:
  [[nodiscard]] std::int64_t read_one(std::size_t index, const std::vector<Parameter>& arguments) const;
  void refuse_longer(const std::vector<Parameter>& arguments) const;
  [[nodiscard]] Error cannot_tell(std::size_t argument, std::int64_t value) const;

  std::string kernel_;
  Size loaded_;
  SizeArguments known_;
  std::vector<std::size_t> lengths_;  ///< Parameters that are named like one, if nothing better is known.
};

}  // namespace deltatune::custom
