#include "runtime/custom/signature.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

namespace deltatune::custom {
namespace {

using Kind = Parameter::Kind;

// A parameter's code is its kind, this flag, and above them its size. A zero ends the list.
constexpr std::uint32_t to_const = 4;
constexpr std::uint32_t one_byte = 8;

std::string describe(Kind kind, std::size_t bytes) {
  constexpr std::array names{"a value", "an array", "an integer", "a floating-point number"};
  const char* name = names.at(static_cast<std::size_t>(kind));
  return kind == Kind::pointer ? name : fmt::format("{} of {} bytes", name, bytes);
}

}  // namespace

std::string Signature::prologue() {
  const auto kind = [](const char* parameters, const std::string& type, Kind which, std::uint32_t flags = 0) {
    return fmt::format("template <{}> struct deltatune_kind{} {{ enum {{ code = {} }}; }};\n", parameters,
                       type, static_cast<std::uint32_t>(which) | flags);
  };
  std::string text = kind("class T", "", Kind::other) + kind("class T", "<T*>", Kind::pointer) +
                     kind("class T", "<const T*>", Kind::pointer, to_const) +
                     kind("", "<float>", Kind::real) + kind("", "<double>", Kind::real);
  for (const std::string type : {"short", "int", "long", "long long"}) {
    text += kind("", '<' + type + '>', Kind::integer) + kind("", "<unsigned " + type + '>', Kind::integer);
  }
  return text + fmt::format(
                    "template <class F> struct deltatune_signature;\n"
                    "template <class... P> struct deltatune_signature<void (*)(P...)> {{\n"
                    "  unsigned codes[sizeof...(P) + 1] = {{unsigned(sizeof(P) * {} | "
                    "deltatune_kind<P>::code)..., 0}};\n"
                    "}};\n",
                    one_byte);
}

std::string Signature::epilogue(const std::string& kernel) {
  return fmt::format(
      "#line 1 \"the kernel's name\"\n"
      "extern \"C\" {{ __device__ deltatune_signature<decltype(+{})> {} = {{}}; }}\n",
      kernel, variable);
}

Signature::Signature(std::vector<std::uint32_t> variable_contents) : codes_(std::move(variable_contents)) {
  codes_.pop_back();
  for (const std::uint32_t code : codes_)
    parameters_.push_back({static_cast<Kind>(code % to_const), {nullptr, code / one_byte}});
}

std::optional<std::string> Signature::objection_to(const std::vector<Parameter>& arguments) const {
  if (arguments.size() != codes_.size()) {
    return fmt::format("takes {} arguments, and was given {}", codes_.size(), arguments.size());
  }
  for (std::size_t i = 0; i < codes_.size(); ++i) {
    const auto& [given, value] = arguments[i];
    const Kind wanted = parameters_[i].kind;
    const std::size_t size = parameters_[i].value.size;
    if (size != value.size || (given != wanted && given != Kind::other && wanted != Kind::other)) {
      return fmt::format("takes {} as argument {} (counting from 0), and was given {}",
                         describe(wanted, size), i, describe(given, value.size));
    }
  }
  return std::nullopt;
}

bool Signature::points_to_const(std::size_t index) const { return (codes_.at(index) & to_const) != 0; }

}  // namespace deltatune::custom
