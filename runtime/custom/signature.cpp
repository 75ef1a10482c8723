#include "runtime/custom/signature.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

namespace deltatune::custom {
namespace {

using Kind = Parameter::Kind;

// A parameter's code is its kind, this flag, its element, and above them its size. A zero ends the list.
constexpr std::uint32_t to_const = 4;
constexpr std::uint32_t one_element = 8;
constexpr std::uint32_t one_byte = 128;

// Vectors of reals count as their parts. Those of integers are how kernels move bytes of any type.
constexpr std::array<std::pair<const char*, Element>, 24> element_types{{
    {"bool", Element::u8},
    {"char", Element::i8},
    {"signed char", Element::i8},
    {"unsigned char", Element::u8},
    {"short", Element::i16},
    {"unsigned short", Element::u16},
    {"int", Element::i32},
    {"unsigned", Element::u32},
    {"long", Element::i64},
    {"unsigned long", Element::u64},
    {"long long", Element::i64},
    {"unsigned long long", Element::u64},
    {"float", Element::f32},
    {"double", Element::f64},
    {"struct __half", Element::f16},
    {"struct __nv_bfloat16", Element::bf16},
    {"struct __half2", Element::f16},
    {"struct __nv_bfloat162", Element::bf16},
    {"struct float2", Element::f32},
    {"struct double2", Element::f64},
    {"struct float3", Element::f32},
    {"struct double3", Element::f64},
    {"struct float4", Element::f32},
    {"struct double4", Element::f64},
}};

std::string name_of(Element element) {
  constexpr std::array names{"uint8", "int8",    "uint16",   "int16",   "uint32",  "int32", "uint64",
                             "int64", "float16", "bfloat16", "float32", "float64", "other"};
  return names.at(static_cast<std::size_t>(element));
}

std::string describe(const Parameter& parameter) {
  constexpr std::array names{"a value", "an array", "an integer", "a floating-point number"};
  const std::string name = names.at(static_cast<std::size_t>(parameter.kind));
  if (parameter.kind != Kind::pointer) return fmt::format("{} of {} bytes", name, parameter.value.size);
  return parameter.element == Element::other ? name : name + " of " + name_of(parameter.element);
}

bool fits(const Parameter& given, const Parameter& wanted) {
  if (given.value.size != wanted.value.size) return false;
  if (given.kind == Kind::other || wanted.kind == Kind::other) return true;
  return given.kind == wanted.kind && (given.kind != Kind::pointer || suits(given.element, wanted.element));
}

}  // namespace

bool suits(Element array, Element pointee) {
  if (array == pointee || array == Element::other || pointee == Element::other) return true;
  // Integers of one width lie side by side in the list. Those of 16 bits also stand in for halves.
  const auto width = [](Element each) {
    return each == Element::f16 || each == Element::bf16 ? 1 : static_cast<int>(each) / 2;
  };
  return (array < Element::f16 || pointee < Element::f16) && width(array) == width(pointee);
}

std::string Signature::prologue() {
  const auto trait = [](const char* name, const char* parameters, const std::string& type, const auto& code) {
    return fmt::format("template <{}> struct deltatune_{}{} {{ enum {{ code = {} }}; }};\n", parameters, name,
                       type, code);
  };
  const auto code_of = [](Kind kind, Element element) {
    return static_cast<std::uint32_t>(kind) + one_element * static_cast<std::uint32_t>(element);
  };
  const auto pointer = [](std::uint32_t flags) {
    return fmt::format("{} + deltatune_pointee<T>::code", static_cast<std::uint32_t>(Kind::pointer) + flags);
  };
  std::string text = trait("pointee", "class T", "", code_of(Kind::other, Element::other)) +
                     trait("pointee", "class T", "<volatile T>", "deltatune_pointee<T>::code") +
                     trait("kind", "class T", "", code_of(Kind::other, Element::other)) +
                     trait("kind", "class T", "<T*>", pointer(0)) +
                     trait("kind", "class T", "<const T*>", pointer(to_const));
  for (const auto& [name, element] : element_types) {
    const std::string type = fmt::format("<{}>", name);
    text += trait("pointee", "", type, code_of(Kind::other, element));
    if (element <= Element::i8 || type.starts_with("<struct")) continue;
    text += trait("kind", "", type, code_of(element < Element::f16 ? Kind::integer : Kind::real, element));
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
  for (const std::uint32_t code : codes_) {
    parameters_.push_back({static_cast<Kind>(code % to_const),
                           {nullptr, code / one_byte},
                           static_cast<Element>(code % one_byte / one_element)});
  }
}

std::optional<std::string> Signature::objection_to(const std::vector<Parameter>& arguments) const {
  if (arguments.size() != codes_.size()) {
    return fmt::format("takes {} arguments, and was given {}", codes_.size(), arguments.size());
  }
  for (std::size_t i = 0; i < codes_.size(); ++i) {
    if (fits(arguments[i], parameters_[i])) continue;
    return fmt::format("takes {} as argument {} (counting from 0), and was given {}",
                       describe(parameters_[i]), i, describe(arguments[i]));
  }
  return std::nullopt;
}

bool Signature::points_to_const(std::size_t index) const { return (codes_.at(index) & to_const) != 0; }

}  // namespace deltatune::custom
