# A project that uses Graft: the installed one or, given GRAFT_URL, the one in that git repository.
cmake_minimum_required(VERSION 3.25...3.30)
project(consumer LANGUAGES CXX)

if(GRAFT_URL)
  include(FetchContent)
  # Laid out as a checkout is, so that ccache knows what it compiled for one.
  FetchContent_Declare(graft GIT_REPOSITORY ${GRAFT_URL} GIT_TAG ${GRAFT_COMMIT}
                       SOURCE_DIR ${PROJECT_BINARY_DIR}/graft BINARY_DIR ${PROJECT_BINARY_DIR}/graft/build)
  FetchContent_MakeAvailable(graft)
else()
  find_package(graft 0.3 REQUIRED)
endif()

add_executable(first first.cpp)
target_link_libraries(first PRIVATE graft::graft)
