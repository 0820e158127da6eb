option(GRAFT_SANITIZE "Build the library with AddressSanitizer and UBSan" OFF)
if(NOT GRAFT_SANITIZE)
  return()
endif()

set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
# The checks on every pointer are left to AddressSanitizer, for the sake of the time to build.
list(APPEND sanitizers -fno-sanitize=null,vptr,object-size,pointer-overflow,alignment)
add_link_options(${sanitizers})

# The programs that drive the library are compiled as ever, so ccache has them from the ordinary build.
# That build also sees to the warnings, of which sanitizers provoke false ones.
set(is_library $<IN_LIST:$<TARGET_PROPERTY:NAME>,graft$<SEMICOLON>graft_code_builders$<SEMICOLON>graft_mpi>)
add_compile_options("$<${is_library}:${sanitizers};-Og;-g1;-fno-omit-frame-pointer;-w>")
add_compile_definitions($<${is_library}:_GLIBCXX_ASSERTIONS>)

function(graft_finish_sanitized_build)
  if(GRAFT_BUILD_TESTS)
    # These tests watch malloc or the process's memory, unless they see that the sanitizer has replaced malloc.
    set_source_files_properties(tests/embedding/allocations_test.cpp tests/embedding/growth_test.cpp
                                tests/models/memory_limit_test.cpp DIRECTORY tests
                                PROPERTIES COMPILE_OPTIONS -fsanitize=address)
  endif()
endfunction()
cmake_language(DEFER CALL graft_finish_sanitized_build)
