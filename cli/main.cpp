#include <csignal>
#include <iostream>

#include <graft/base/error.h>

#include "command_line.h"

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes is then an error like a full disk.
  try {
    return graft::cli::run(argc, argv);
  } catch (const graft::InternalError& error) {
    std::cerr << "graft: internal error, please report it: " << error.what() << '\n';
    return 70;
  } catch (const std::bad_alloc&) {
    std::cerr << "graft: out of memory; try a smaller batch or model\n";
  } catch (const std::exception& error) {
    std::cerr << "graft: " << error.what() << '\n';
  }
  return 1;
}
