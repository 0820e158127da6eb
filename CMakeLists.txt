cmake_minimum_required(VERSION 3.25)
project(graft VERSION 0.3.0 LANGUAGES CXX)

option(GRAFT_BUILD_CLI "Build the graft command" ${PROJECT_IS_TOP_LEVEL})
option(GRAFT_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(GRAFT_BUILD_BENCHMARKS "Build graft_bench" ${PROJECT_IS_TOP_LEVEL})
option(GRAFT_INSTALL "Install the library, its headers and the command" ${PROJECT_IS_TOP_LEVEL})
option(GRAFT_UNITY_BUILD "Compile the sources of each folder as one file" ON)
option(GRAFT_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/parts.cmake)
include(cmake/public_headers.cmake)
include(cmake/sanitize.cmake)

find_package(OpenMP REQUIRED)

add_library(graft SHARED)
add_library(graft::graft ALIAS graft)
target_compile_features(graft PUBLIC cxx_std_20)
target_include_directories(graft PUBLIC $<BUILD_INTERFACE:${GRAFT_INCLUDE_DIR}>)
target_compile_options(graft PRIVATE -fno-semantic-interposition)
target_link_libraries(graft PRIVATE OpenMP::OpenMP_CXX)
set(export_list ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(graft PRIVATE LINKER:--version-script=${export_list})
# Or else the library would call a program's copies of inline functions, which may be unoptimised or unchecked.
target_link_options(graft PRIVATE LINKER:-Bsymbolic-functions)
# Until 1.0, each minor version may change the ABI.
set_target_properties(graft PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                       LINK_DEPENDS ${export_list})

foreach(part base ir shape runtime compile schedule tensor io)
  graft_add_part(framework/${part})
endforeach()
foreach(part families data train)
  graft_add_part(models/${part})
endforeach()
graft_add_sources(graft models/export/*.cpp models/export/gguf/*.cpp)
graft_add_sources(graft optim/lbfgs/*.cpp)  # Unlike the rest of optim, it does arithmetic on the weights itself.
graft_precompile_headers(graft)
include(cmake/code_builders.cmake)
include(cmake/cpu.cmake)
include(cmake/io.cmake)
include(cmake/parallel.cmake)

if(GRAFT_BUILD_TESTS OR GRAFT_BUILD_BENCHMARKS)
  # For programs that include the library's own files. They also use examples/lion.h, whose <graft/optim/...> must
  # then be those files and not the public copies.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/inside/graft)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/optim ${PROJECT_BINARY_DIR}/inside/graft/optim SYMBOLIC)
  add_library(graft_from_inside INTERFACE)
  target_include_directories(graft_from_inside INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/inside)
  target_link_libraries(graft_from_inside INTERFACE graft)
endif()

if(GRAFT_BUILD_CLI OR GRAFT_BUILD_TESTS)
  add_subdirectory(cli)
endif()

if(GRAFT_INSTALL)
  include(cmake/install.cmake)
endif()

if(GRAFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/interop)
  add_subdirectory(examples)
  add_subdirectory(docs)
endif()

if(GRAFT_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
