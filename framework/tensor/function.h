#pragma once

#include "framework/tensor/code.h"

namespace graft {

class Function;

/// A tensor or a function, passed by reference.
struct Argument {
  Argument(Tensor tensor) : handle(std::move(tensor)) {}
  Argument(const Function& function);
  Tensor handle;
};

/// What a function's body calls its arguments.
class Parameters {
 public:
  explicit Parameters(std::vector<Tensor> handles) : handles_(std::move(handles)) {}

  /// Counted from 0.
  Tensor tensor(size_t which) const;
  Place operator[](size_t which) const { return tensor(which).value(); }
  Function function(size_t which) const;

 private:
  std::vector<Tensor> handles_;
};

struct FunctionOptions {
  /// How many calls may be under way at once, up to 2,000. A recursive function gets that many frames in the
  /// arena, and a run that goes deeper throws.
  int max_depth = 64;
};

/// Assignment code with parameters. Its body may use any tensor or function that is in scope where the
/// function is declared. It is compiled once however often it is called. Gradients flow through `apply`.
class Function {
 public:
  using Body = std::function<void(const Parameters&)>;

  /// Gives a declared function its body. Declaring first lets functions call themselves and each other.
  const Function& define(const Body& body) const;

  /// Adds a call to the code that is being written. A tensor that the function writes must not reach it
  /// twice.
  void call(const std::vector<Argument>& arguments) const;
  template <std::convertible_to<Argument>... Each>
  void operator()(const Each&... arguments) const {
    call({Argument(arguments)...});
  }

  /// A call as an operator. It takes all arguments but the last, and gives that one, which starts at zero.
  /// Gradients flow to the arguments and to what the body captures. The body must be statements and calls
  /// without recursion, and may write only that result and its own tensors.
  Tensor apply(const std::vector<Argument>& arguments, Where where = Where::current()) const;

 private:
  friend Argument;
  friend Graph;
  friend Parameters;
  explicit Function(Tensor handle) : handle_(std::move(handle)) {}
  Tensor handle_;
};

}  // namespace graft
