#pragma once

#include <dlfcn.h>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft::cli {

/// A shared library that is loaded when it is first needed, and stays. Linked in the usual way, libcurl and
/// the twenty libraries behind it would slow the start of every command, though few runs fetch anything.
class LateLibrary {
 public:
  /// The file that the build found is tried if the loader does not find the name.
  LateLibrary(const char* name, const char* file_at_build) : handle_(::dlopen(name, RTLD_NOW)) {
    if (handle_ == nullptr) handle_ = ::dlopen(file_at_build, RTLD_NOW);
    if (handle_ == nullptr) throw Error(text("hf:// needs ", name, ": ", ::dlerror()));
  }

  template <class Function>
  Function* function(const char* name) const {
    void* const address = ::dlsym(handle_, name);
    if (address == nullptr) throw Error(text("hf:// needs a newer library: ", ::dlerror()));
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_;
};

}  // namespace graft::cli

/// The library's function of this name, with the type that its header declares.
#define GRAFT_LATE(library, name) (library).function<decltype(name)>(#name)
