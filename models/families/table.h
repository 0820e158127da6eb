#pragma once

#include <vector>

#include "models/families/family.h"

// Graft's own families. To add one, write its file in this folder, and name its function twice below.
namespace graft::families {

Family mlp();
Family cnn();
Family resnet20();
Family resnet();
Family vit();
Family lstm();
Family gru();
Family gpt();
Family llama();
Family bert();
Family distilbert();
Family roberta();
Family xlm_roberta();

struct TableEntry {
  Family family;
  /// Whether data of the kind that it takes get it if no family is named.
  bool is_default = false;
};

inline std::vector<TableEntry> table() {
  return {
      {.family = mlp(), .is_default = true},
      {.family = cnn(), .is_default = true},
      {.family = resnet20()},
      {.family = resnet()},
      {.family = vit()},
      {.family = lstm()},
      {.family = gru()},
      {.family = gpt(), .is_default = true},
      {.family = llama()},
      {.family = bert()},
      {.family = distilbert()},
      {.family = roberta()},
      {.family = xlm_roberta()},
  };
}

}  // namespace graft::families
