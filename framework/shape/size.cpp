#include <algorithm>
#include <iterator>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/shape/monomial.h"

namespace graft {
namespace {

[[noreturn]] void overflow() { throw Error("a size does not fit in 64 bits"); }

int64_t times(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) overflow();
  return result;
}

int64_t plus(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) overflow();
  return result;
}

int64_t floor_divide(int64_t a, int64_t b) {
  if (b == 0) throw Error("a size is divided by zero");
  const bool is_negative = (a < 0) != (b < 0);
  const bool was_rounded_up = is_negative && a % b != 0;
  return was_rounded_up ? a / b - 1 : a / b;
}

}  // namespace

// A symbol, or a quotient that does not come out even.
struct Size::Factor {
  std::string name;
  Sizes quotient;  // The dividend and the divisor. Empty for a symbol.

  bool operator==(const Factor& other) const { return name == other.name; }
  auto operator<=>(const Factor& other) const { return name <=> other.name; }
};

// The coefficient of each sorted product of factors.
struct Size::Terms : std::map<std::vector<Factor>, int64_t> {
  using map::map;
};

Size::Size(Terms terms) {
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.size() == 1 && terms.begin()->first.empty()) {
    number_ = terms.begin()->second;
  } else if (!terms.empty()) {
    terms_ = std::make_shared<const Terms>(std::move(terms));
  }
}

Size::Terms Size::terms() const { return is_number() ? Terms{{{}, number_}} : *terms_; }

Size Size::symbol(const std::string& name) { return Size(Terms{{{Factor{.name = name}}, 1}}); }

int64_t Size::evaluate(const SizeValues& values) const {
  if (is_number()) return number_;
  const auto value_of = [&](const Factor& factor) {
    if (!factor.quotient.empty()) {
      return floor_divide(factor.quotient[0].evaluate(values), factor.quotient[1].evaluate(values));
    }
    const auto found = values.find(factor.name);
    if (found == values.end()) throw Error(text("the size '", factor.name, "' has no value here"));
    return found->second;
  };
  int64_t sum = 0;
  for (const auto& [factors, coefficient] : *terms_) {
    int64_t term = coefficient;
    for (const Factor& factor : factors) term = times(term, value_of(factor));
    sum = plus(sum, term);
  }
  return sum;
}

std::vector<std::string> Size::symbols() const {
  std::vector<std::string> names;
  for (const auto& term : terms()) {
    for (const Factor& factor : term.first) {
      if (factor.quotient.empty()) names.push_back(factor.name);
      for (const Size& part : factor.quotient) std::ranges::copy(part.symbols(), std::back_inserter(names));
    }
  }
  return names;
}

Size operator+(const Size& a, const Size& b) {
  if (a.is_number() && b.is_number()) return plus(a.number_, b.number_);
  Size::Terms sum = a.terms();
  for (const auto& [factors, coefficient] : b.terms()) sum[factors] = plus(sum[factors], coefficient);
  return Size(std::move(sum));
}

Size operator*(const Size& a, const Size& b) {
  if (a.is_number() && b.is_number()) return times(a.number_, b.number_);
  Size::Terms sum;
  for (const auto& [left, left_coefficient] : a.terms()) {
    for (const auto& [right, right_coefficient] : b.terms()) {
      std::vector<Size::Factor> factors;
      std::ranges::merge(left, right, std::back_inserter(factors));
      sum[factors] = plus(sum[factors], times(left_coefficient, right_coefficient));
    }
  }
  return Size(std::move(sum));
}

Size operator/(const Size& a, const Size& b) {
  if (b.is_number() && (a.is_number() || b.number_ == 0)) return floor_divide(a.number_, b.number_);
  if (a == b) return 1;
  // Guesses the quotient from the divisor's first term, and takes it if it comes out even: 6*n*t / (2*n).
  const Size::Terms divisor = b.terms();
  const auto& [divisor_factors, divisor_coefficient] = *divisor.begin();
  Size::Terms even;
  for (const auto& [factors, coefficient] : a.terms()) {
    std::vector<Size::Factor> rest;
    std::ranges::set_difference(factors, divisor_factors, std::back_inserter(rest));
    even[rest] = coefficient / divisor_coefficient;
  }
  if (Size quotient(std::move(even)); quotient * b == a) return quotient;
  const Size::Factor factor{.name = text("((", to_string(a), ")/(", to_string(b), "))"), .quotient = {a, b}};
  return Size(Size::Terms{{{factor}, 1}});
}

bool operator==(const Size& a, const Size& b) {
  if (a.is_number() || b.is_number()) return a.terms_ == b.terms_ && a.number_ == b.number_;
  return a.terms_ == b.terms_ || *a.terms_ == *b.terms_;
}

std::string to_string(const Size& size) {
  if (size.is_number()) return text(size.number_);
  std::string sum;
  for (auto term = size.terms_->rbegin(); term != size.terms_->rend(); ++term) {
    const auto& [factors, coefficient] = *term;
    const std::string names = join(factors, "*", [](const Size::Factor& factor) { return factor.name; });
    if (!sum.empty() && coefficient > 0) sum += '+';
    if (names.empty()) {
      sum += text(coefficient);
    } else {
      sum += coefficient == 1 ? names : text(coefficient, '*', names);
    }
  }
  return sum;
}

std::vector<Monomial> monomials(const Size& size) {
  std::vector<Monomial> sum;
  for (const auto& [factors, coefficient] : size.terms()) {
    Monomial& term = sum.emplace_back(Monomial{coefficient});
    for (const auto& factor : factors) {
      if (factor.quotient.empty()) {
        term.symbols.push_back(factor.name);
      } else {
        term.quotients.push_back({.dividend = factor.quotient[0], .divisor = factor.quotient[1]});
      }
    }
  }
  return sum;
}

Size product(const Sizes& sizes) {
  Size result = 1;
  for (const Size& size : sizes) result = result * size;
  return result;
}

}  // namespace graft
