#include "models/data/jinja/budget.h"

namespace graft::jinja {
namespace {

struct Account {
  size_t granted = 0;  ///< 0 while there is no budget.
  size_t left = 0;
};

thread_local Account thread_account;

}  // namespace

Budget::Budget(size_t steps) { thread_account = {.granted = steps, .left = steps}; }

Budget::~Budget() { thread_account = {}; }

void spend(size_t steps) {
  Account& account = thread_account;
  if (account.granted == 0) return;
  if (steps > account.left) fail("the template takes more than ", account.granted, " steps");
  account.left -= steps;
}

}  // namespace graft::jinja
