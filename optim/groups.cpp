#include "optim/groups.h"

#include <fnmatch.h>

#include "framework/base/error.h"

namespace graft {
namespace {

void set_frozen(const Graph& graph, const std::string& pattern, bool frozen) {
  std::vector<Tensor> chosen = graph.parameters();
  const std::string example = chosen.empty() ? "" : text("; the first is called '", chosen[0].name(), '\'');
  std::erase_if(chosen, std::not_fn(named_like(pattern)));
  if (chosen.empty())
    throw Error(text(frozen ? "freeze" : "unfreeze", ": no parameter matches '", pattern, '\'', example));
  for (const Tensor& parameter : chosen) parameter.freeze(frozen);
}

}  // namespace

ParameterFilter named_like(std::string pattern) {
  return [pattern = std::move(pattern)](const Tensor& parameter) {
    return fnmatch(pattern.c_str(), parameter.name().c_str(), 0) == 0;
  };
}

bool is_vector(const Tensor& parameter) { return parameter.rank() < 2; }

void freeze(const Graph& graph, const std::string& pattern) { set_frozen(graph, pattern, true); }
void unfreeze(const Graph& graph, const std::string& pattern) { set_frozen(graph, pattern, false); }

}  // namespace graft
