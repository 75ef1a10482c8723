// Tuning a kernel of your own, and compiling it for cards that are not here.
#pragma once

#include <chrono>
#include <optional>

#include "deltatune/kernel.hpp"

namespace deltatune::custom {

/// What candidates are run on. It holds a copy of its values.
struct Argument {
  Parameter::Kind kind = Parameter::Kind::pointer;  ///< A pointer leads to an array on the card.
  Element element = Element::other;
  std::size_t size = 0;  ///< In bytes.
  std::string data;      ///< Empty: the kernel must write all of the array.
  std::string answer;    ///< What the array must hold afterwards. Empty: not given.
  bool compared = true;  ///< False for scratch, whose contents may depend on the knobs.

  template <class T>
  static Argument scalar(const T& value) {
    return {Parameter::of(value).kind, element_of<T>(), sizeof(T), bytes_of(&value, 1), {}};
  }

  /// Read, written or both. Each check begins with these values.
  template <class T>
  static Argument array(const std::vector<T>& values, const std::vector<T>& answer = {}) {
    return {Parameter::Kind::pointer, element_of<T>(), values.size() * sizeof(T),
            bytes_of(values.data(), values.size()), bytes_of(answer.data(), answer.size())};
  }

  /// Only written. Each check begins with every bit set, which is NaN.
  template <class T>
  static Argument output(std::size_t count, const std::vector<T>& answer = {}) {
    return {Parameter::Kind::pointer,
            element_of<T>(),
            count * sizeof(T),
            {},
            bytes_of(answer.data(), answer.size())};
  }

 private:
  template <class T>
  static std::string bytes_of(const T* values, std::size_t count) {
    const auto* first = reinterpret_cast<const char*>(values);
    return {first, first + count * sizeof(T)};
  }
};

/// A value may be off by `absolute`, and a real one by `relative` times the right value's magnitude besides.
struct Tolerance {
  double absolute = 0, relative = 0;
};

/// Arrays are held to their answers. If none has one, all are held to what the reference leaves in them, and
/// without a reference to what the default does.
struct Workload {
  std::vector<Argument> arguments;
  std::optional<Kernel> reference;     ///< Its default runs on the same arguments.
  std::optional<Tolerance> tolerance;  ///< Empty: what another order of summation explains, in each type.
  bool repeatable = true;              ///< False waives the bit-for-bit check, for sums with atomics.

  /// Judges in place of answers. It gets what a candidate left in each argument that is a `compared` array.
  std::function<bool(const std::vector<std::string>& arrays)> verify;
};

/// Where the wall time of one evaluation went. All are 0 if it was replayed from the journal.
struct Overheads {
  double compile_ms = 0, check_ms = 0, timing_ms = 0, search_ms = 0, other_ms = 0;
};

struct Measurement {
  Config config;
  std::vector<double> ms;  ///< Its samples.
  std::string rejection;   ///< Such as "wrong" or "crashed". Empty if it is sound.
  std::string detail;
  Overheads overheads;
};

/// An objective of your own, in place of time.
struct Metric {
  std::string name;
  std::function<double(const Config&, double ms)> cost;  ///< The least wins.
};

struct TuneOptions {
  int device = 0;
  Objective objective = Objective::time;
  std::size_t evaluations = 200;  ///< A space up to this size is swept whole, and a larger one is searched.
  int samples = 0;                ///< Of each candidate. 0: until its time is steady or clearly loses.
  bool again = false;             ///< Search even if the profile is up to date.
  std::filesystem::path profile;  ///< Empty: the user's profile for the kernel.

  /// Keeps every result in this name plus ".journal" even after the end, for later tunes to replay.
  std::filesystem::path keep_results;

  std::filesystem::path log;   ///< Gets every candidate, in the T4 format.
  std::filesystem::path html;  ///< Gets a page that draws the search.

  /// Times the winner and the default afresh, into this file for `deltatune compare`.
  std::filesystem::path times;
  std::chrono::milliseconds deadline = std::chrono::seconds(20);  ///< A run that takes longer has hung.
  std::optional<std::chrono::milliseconds> time_limit;  ///< After it, the final is held among those so far.

  std::function<void(const Measurement&)> on_measured;  ///< What it throws stops the tune, which can resume.
  std::function<void(const std::string&message)> on_progress, on_warning;
  std::function<void(const std::string& card)> on_started;  ///< What it throws stops the tune too.

  std::optional<Metric> metric;
  std::uint64_t seed = 0;  ///< Of the search.
  bool flush_l2 = false;   ///< Before each timed launch.
};

struct TuneResult {
  Config winner;
  double ms = 0;
  std::optional<double> default_ms;       ///< Empty if the default was rejected.
  std::size_t candidates = 0;             ///< The valid combinations.
  std::vector<Measurement> measurements;  ///< In the order of the search. None if the profile was up to date.
  std::filesystem::path profile;
  std::string card;
  int sm = 0;
  std::string conditions;  ///< A hash of all that the measurements depend on.

  /// A stored winner from outside these knobs' values that is still right and faster, and so stays first.
  std::optional<Config> stored_winner;
};

/// Finds the fastest candidate that is right, and keeps it in the profile. Candidates run in another process,
/// so the caller may be using CUDA and survives them all.
DELTATUNE_API TuneResult tune(const Kernel& kernel, const Workload& workload,
                              const TuneOptions& options = {});

/// Tunes at each size in turn, in place of `kernel.size`. Each has its own `log` and `html`, with the size
/// before the extension.
DELTATUNE_API std::vector<TuneResult> tune(
    const Kernel& kernel, const std::vector<std::vector<std::int64_t>>& sizes,
    const std::function<Workload(const std::vector<std::int64_t>& size)>& workload_at,
    const TuneOptions& options = {});

/// Runs the default once, in another process. Gives what it left in each argument that is an array.
DELTATUNE_API std::vector<std::string> run_once(const Kernel& kernel, const std::vector<Argument>& arguments,
                                                int device = 0);

struct Resources {
  int sm = 0;
  Config config;
  int registers = 0;
  std::int64_t shared_bytes = 0;  ///< Static and dynamic.
  int spill_bytes = 0;
  std::string problem;  ///< Why it does not compile or cannot launch there. Empty if it does.
};

/// Compiles the default for each of the ten generations, and each winner that the profile has for its own. It
/// needs no GPU. It is an error if nothing compiles.
DELTATUNE_API std::vector<Resources> compile(const Kernel& kernel, const std::string& profile = {});

}  // namespace deltatune::custom
