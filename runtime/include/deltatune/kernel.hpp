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
  Extent cluster;                 ///< Blocks in a thread block cluster. More than one needs sm_90.
  bool cooperative = false;       ///< All blocks are resident at once, so the grid can synchronise.

  /// With these a winner serves other sizes than its own. They are Python's arithmetic on the names of sizes
  /// and knobs, with ceil, floor, int, min and max.
  std::vector<std::string> grid_formulas;  ///< In place of `grid`: x, y and z, such as "ceil(N / TILE)".
  std::string shared_formula;              ///< In place of `shared_bytes`.
  std::vector<std::string> conditions;     ///< The sizes that it is right for, such as "K % DEPTH == 0".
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

  /// One for each size, such as M, N and K. A launch reads each from the kernel's parameter of that name.
  /// Without them, formulas know the sizes as size_x, size_y and size_z.
  std::vector<std::string> size_names;

  /// For a caller who can filter a large space faster than `is_valid` can: the first `limit` valid
  /// combinations, numbered as by an odometer whose last knob turns fastest.
  std::function<std::vector<std::uint64_t>(std::size_t limit)> list_valid;
};

/// The type of a scalar, or of an array's values. Any other is compared as bytes, and suits any pointer.
enum class Element { u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64, other };

template <class T>
constexpr Element element_of() {
  if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? Element::f32 : Element::f64;
  } else if constexpr (std::is_integral_v<T>) {
    const int doublings = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
    return static_cast<Element>(2 * doublings + std::is_signed_v<T>);
  } else {
    return Element::other;
  }
}

/// One argument of a launch, as the kernel takes it.
struct Parameter {
  enum class Kind { other, pointer, integer, real };

  Kind kind = Kind::other;
  Bytes value;
  Element element = Element::other;

  template <class T>
  static Parameter of(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_array_v<T>, "give a pointer to device memory");
    if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
      return {Kind::pointer, {&value, sizeof(void*)}, element_of<std::remove_pointer_t<T>>()};
    } else if constexpr (std::is_arithmetic_v<T>) {
      return {std::is_integral_v<T> ? Kind::integer : Kind::real, {&value, sizeof(T)}, element_of<T>()};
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

  /// From `deltatune build`. It has the code, so no NVRTC is needed, and the profile unless one is named.
  std::filesystem::path bundle;
  std::string metric;  ///< Takes the winners that were tuned for the metric of this name.
};

/// A kernel on the card, with its winners for this card and source at all tuned sizes. It never tunes.
class DELTATUNE_API LoadedKernel {
 public:
  /// A kernel that was tuned on any card needs only its name and constants, and a size that none of its
  /// arguments gives. The rest then comes from the profile.
  explicit LoadedKernel(const Kernel& kernel, const LoadOptions& options = {});

  /// At the size that it was loaded for, or else at the one tuned last: "exact" (tuned on this card),
  /// "same-sm" (on another of its generation) or "default".
  [[nodiscard]] const std::string& match() const;
  [[nodiscard]] bool is_tuned() const { return match() != "default"; }
  [[nodiscard]] const Config& config() const;

  /// The knobs that a launch at this size takes.
  [[nodiscard]] const Config& config_at(const std::vector<std::int64_t>& size) const;
  [[nodiscard]] const std::vector<std::string>& size_names() const;

  /// Their kinds, sizes and types.
  [[nodiscard]] std::vector<Parameter> parameters() const;

  /// Enqueues it on a cudaStream_t or CUstream of the device's primary context, from any thread. The
  /// arguments' count, sizes and types must be the kernel's. The sizes among them choose the winner that was
  /// tuned nearest by ratio, and give its grid.
  template <class... Arguments>
  void launch(void* stream, const Arguments&... arguments) const {
    launch_with(stream, {Parameter::of(arguments)...});
  }

  /// A `size` overrides what the arguments say.
  void launch_with(void* stream, const std::vector<Parameter>& arguments,
                   const std::vector<std::int64_t>& size = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace deltatune::custom
