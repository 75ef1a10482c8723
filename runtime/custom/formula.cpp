#include "runtime/custom/formula.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <locale>

#include "runtime/custom/tokens.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::custom {
namespace {

constexpr std::size_t longest_formula = 1000;  // It also bounds the depth of the recursion.

struct Operator {
  std::string_view spelling;
  int precedence;
  double (*apply)(double, double);
};

constexpr int negation = 3, comparison = 4, sign = 7;

// Of two that begin alike, the longer comes first.
constexpr std::array<Operator, 14> operators{{
    {"or", 1, [](double a, double b) { return a != 0 ? a : b; }},
    {"and", 2, [](double a, double b) { return a != 0 ? b : a; }},
    {"==", comparison, [](double a, double b) -> double { return a == b; }},
    {"!=", comparison, [](double a, double b) -> double { return a != b; }},
    {"<=", comparison, [](double a, double b) -> double { return a <= b; }},
    {">=", comparison, [](double a, double b) -> double { return a >= b; }},
    {"<", comparison, [](double a, double b) -> double { return a < b; }},
    {">", comparison, [](double a, double b) -> double { return a > b; }},
    {"+", 5, [](double a, double b) { return a + b; }},
    {"-", 5, [](double a, double b) { return a - b; }},
    {"*", 6, [](double a, double b) { return a * b; }},
    {"//", 6, [](double a, double b) { return std::floor(a / b); }},
    {"/", 6, [](double a, double b) { return a / b; }},
    {"%", 6, [](double a, double b) { return a - b * std::floor(a / b); }},
}};

Formula constant(double value) {
  return [value](SizeView) { return value; };
}

Formula combined(double (*apply)(double, double), Formula left, Formula right) {
  return
      [apply, a = std::move(left), b = std::move(right)](SizeView size) { return apply(a(size), b(size)); };
}

Formula mapped(double (*apply)(double), Formula operand) {
  return [apply, a = std::move(operand)](SizeView size) { return apply(a(size)); };
}

class FormulaParser {
 public:
  FormulaParser(const std::string& text, const std::vector<std::string>& size_names, const Config& knobs)
      : text_(text), rest_(text), size_names_(size_names), knobs_(knobs) {}

  Formula whole() {
    if (text_.size() > longest_formula) throw fault("it is too long");
    Formula formula = expression(0);
    if (!peek().empty()) throw unexpected();
    return formula;
  }

 private:
  [[nodiscard]] Error fault(const std::string& reason) const {
    return bad_input("cannot read the formula \"{}\": {}", excerpt(text_), reason);
  }
  [[nodiscard]] Error unexpected() const {
    return fault(rest_.empty() ? "it ends too soon" : fmt::format("\"{}\" is unexpected", excerpt(rest_)));
  }

  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    return rest_;
  }

  std::string_view next_word() {
    const std::string_view rest = peek();
    return {rest.begin(), std::ranges::find_if_not(rest, is_in_word)};
  }

  bool accept(std::string_view token) {
    const std::string_view word = next_word();
    if (word.empty() ? !rest_.starts_with(token) : word != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw unexpected();
  }

  const Operator* operator_above(int precedence) {
    for (const Operator& each : operators) {
      if (each.precedence > precedence && accept(each.spelling)) return &each;
    }
    return nullptr;
  }

  Formula expression(int precedence) {
    Formula left = operand(), compared;
    while (const Operator* next = operator_above(precedence)) {
      const Formula right = expression(next->precedence);
      if (next->precedence == comparison && compared) {  // a < b < c means a < b and b < c.
        left =
            combined([](double a, double b) { return a * b; }, left, combined(next->apply, compared, right));
      } else {
        left = combined(next->apply, left, right);
      }
      compared = next->precedence == comparison ? right : nullptr;
    }
    return left;
  }

  Formula operand() {
    if (accept("not")) return mapped([](double a) -> double { return a == 0; }, expression(negation));
    if (accept("-")) return mapped([](double a) { return -a; }, expression(sign));
    if (accept("(")) return closed(expression(0));
    const std::string word(next_word());
    if (word.empty()) throw unexpected();
    if (std::isdigit(word.front(), std::locale::classic())) {
      double value = 0;
      rest_ = {std::from_chars(rest_.begin(), rest_.end(), value).ptr, rest_.end()};
      return constant(value);
    }
    rest_.remove_prefix(word.size());
    return accept("(") ? closed(call(word)) : variable(word);
  }

  Formula closed(Formula formula) {
    expect(")");
    return formula;
  }

  Formula call(const std::string& name) {
    Formula first = expression(0);
    if (name == "ceil") return mapped([](double a) { return std::ceil(a); }, first);
    if (name == "floor") return mapped([](double a) { return std::floor(a); }, first);
    if (name == "int") return mapped([](double a) { return std::trunc(a); }, first);
    if (name != "min" && name != "max") throw fault(name + " is none of ceil, floor, int, min and max");
    const auto least = +[](double a, double b) { return std::min(a, b); };
    const auto most = +[](double a, double b) { return std::max(a, b); };
    while (accept(",")) first = combined(name == "min" ? least : most, first, expression(0));
    return first;
  }

  [[nodiscard]] Formula variable(const std::string& name) const {
    static const std::vector<std::string> unnamed{"size_x", "size_y", "size_z"};
    const std::vector<std::string>& names = size_names_.empty() ? unnamed : size_names_;
    if (const std::size_t index = std::ranges::find(names, name) - names.begin(); index < names.size())
      return [index](SizeView size) { return index < size.size() ? static_cast<double>(size[index]) : 1; };
    for (const auto& [knob, value] : knobs_.values) {
      if (knob != name) continue;
      if (const auto* whole = std::get_if<std::int64_t>(&value)) return constant(static_cast<double>(*whole));
      if (const auto* real = std::get_if<double>(&value)) return constant(*real);
    }
    throw fault(name + " is neither a size nor a knob of numbers");
  }

  const std::string& text_;
  std::string_view rest_;
  const std::vector<std::string>& size_names_;
  const Config& knobs_;
};

}  // namespace

Formula parse_formula(const std::string& text, const std::vector<std::string>& size_names,
                      const Config& knobs) {
  return FormulaParser(text, size_names, knobs).whole();
}

}  // namespace deltatune::custom
