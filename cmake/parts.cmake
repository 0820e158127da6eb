# How the project's own sources are compiled. They include each other by their paths from the root.

# Option structs are meant to be initialised in part, so missing initialisers are no fault. GCC takes the
# members that they leave to their defaults for uninitialised.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
# -O3 builds slower, and the hot loops are vectorised by hand.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${GRAFT_WARNINGS_AS_ERRORS}>:-Werror>)

# GCC otherwise collects its garbage many times in each of the large files of a unity build. This is 512 MB.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)

# In a unity build, reads the standard library's usual headers once for all of a target's folders.
function(graft_precompile_headers target)
  if(GRAFT_UNITY_BUILD)
    target_precompile_headers(
      ${target} PRIVATE <algorithm> <chrono> <cmath> <deque> <filesystem> <fstream> <functional> <map> <memory>
      <numeric> <optional> <set> <span> <sstream> <string> <unordered_map> <unordered_set> <variant> <vector>)
  endif()
endfunction()

# Adds the sources that match the patterns to a target. In a unity build, those of one folder are compiled as one
# file, so the standard library's headers are read and instantiated once for them all.
function(graft_add_sources target)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${GRAFT_UNITY_BUILD} UNITY_BUILD_MODE GROUP
                                             UNITY_BUILD_RELOCATABLE ON)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Adds a part to the library: a folder and the folders in it.
function(graft_add_part folder)
  graft_add_sources(graft ${folder}/*.cpp ${folder}/*/*.cpp)
endfunction()
