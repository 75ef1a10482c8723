// A CUDA kernel of your own: how to describe it, and how an app loads and launches it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "deltatune/error.hpp"

namespace deltatune::custom {

/// Text goes into the source as it is, so it can name a type.
using Value = std::variant<std::int64_t, double, std::string>;

/// A macro, and the values to try for it.
struct Knob {
  std::string name;
  std::vector<Value> values;
};

/// One value for each knob.
struct DELTATUNE_API Config {
  std::vector<std::pair<std::string, Value>> values;

  /// For a knob of whole numbers.
  std::int64_t operator[](std::string_view knob) const;
  [[nodiscard]] const Value& at(std::string_view knob) const;

  /// Such as "BLOCK=128 TYPE=half".
  [[nodiscard]] std::string describe() const;
};

struct Extent {
  std::int64_t x = 1, y = 1, z = 1;
};

struct Launch {
  Extent grid, block;
  std::int64_t shared_bytes = 0;  ///< Dynamic.
};

/// Memory of the host's, which must last until the call that it is given to returns.
struct Bytes {
  const void* data = nullptr;
  std::size_t size = 0;
};

struct Kernel {
  std::string name;                ///< Of the __global__ function, such as "scale" or "ops::scale<TYPE>".
  std::filesystem::path file;      ///< Its quoted includes are looked for beside it.
  std::string source;              ///< In place of a file.
  std::vector<std::int64_t> size;  ///< Of the problem. Each size has a winner of its own.
  std::vector<Knob> knobs;         ///< The default is their first valid combination.
  std::function<bool(const Config&)> is_valid;  ///< Empty: all are.
  std::function<Launch(const Config&)> launch;
  std::map<std::string, Bytes> constants;     ///< For its __constant__ variables, by name.
  std::vector<std::string> compiler_options;  ///< NVRTC's.

  /// The text that goes before the source. Empty: a #define for each knob.
  std::function<std::string(const Config&)> preamble;
};

/// One argument of a launch, as the kernel takes it.
struct Parameter {
  enum class Kind { other, pointer, integer, real };

  Kind kind = Kind::other;
  Bytes value;

  template <class T>
  static Parameter of(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_array_v<T>, "give a pointer to device memory");
    if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
      return {Kind::pointer, {&value, sizeof(void*)}};
    } else if constexpr (std::is_arithmetic_v<T>) {
      return {std::is_integral_v<T> ? Kind::integer : Kind::real, {&value, sizeof(T)}};
    } else {
      return {Kind::other, {&value, sizeof(T)}};
    }
  }
};

/// What a winner takes least of. Each has its own.
enum class Objective { time, energy };

struct LoadOptions {
  int device = 0;
  std::string profile;  ///< A file, or "none" for the default. Empty: the user's profile for the kernel.
  Objective objective = Objective::time;
  std::function<void(const std::string& message)> on_warning;
};

/// A kernel on the card, with the winner for this card, source and size if there is one. It never tunes.
class DELTATUNE_API LoadedKernel {
 public:
  /// A kernel that was tuned at this size on any card needs only its name, size and constants. The rest then
  /// comes from the profile.
  explicit LoadedKernel(const Kernel& kernel, const LoadOptions& options = {});

  /// "exact" (tuned on this card), "same-sm" (on another of its generation) or "default".
  [[nodiscard]] const std::string& match() const;
  [[nodiscard]] bool is_tuned() const { return match() != "default"; }
  [[nodiscard]] const Config& config() const;

  /// Their kinds and sizes.
  [[nodiscard]] std::vector<Parameter> parameters() const;

  /// Enqueues it on a cudaStream_t or CUstream of the device's primary context, from any thread. The
  /// arguments' count, sizes and kinds must be the kernel's.
  template <class... Arguments>
  void launch(void* stream, const Arguments&... arguments) const {
    launch_with(stream, {Parameter::of(arguments)...});
  }
  void launch_with(void* stream, const std::vector<Parameter>& arguments) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace deltatune::custom
