#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string_view>

#include <sysexits.h>

#include "cli/command_line.h"
#include "cli/flags.h"
#include "framework/base/error.h"
#include "framework/base/option_text.h"

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes is then an error like a full disk.
  // A rank can join its job only once, so its script must be left that for training.
  if (argc < 2 || std::string_view(argv[1]) != "train") ::setenv("GRAFT_MPI", "0", 1);
  graft::spell_options_with(graft::cli::flag_text);
  try {
    return graft::cli::run(argc, argv);
  } catch (const graft::InternalError& error) {
    std::cerr << "graft: internal error, please report it: " << error.what() << '\n';
    return EX_SOFTWARE;
  } catch (const std::bad_alloc&) {
    std::cerr << "graft: out of memory; try a smaller batch or model\n";
  } catch (const std::exception& error) {
    std::cerr << "graft: " << error.what() << '\n';
  }
  return 1;
}
