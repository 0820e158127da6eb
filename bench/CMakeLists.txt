# Ranks must all take the same number of steps, which Google Benchmark would let each choose for itself.
add_executable(graft_bench_ranks ranks/main.cpp workload.cpp)
target_link_libraries(graft_bench_ranks PRIVATE graft_from_inside)

# Each turn of generate.py is a new process, whose start is timed too.
add_executable(graft_bench_generation generation/main.cpp)
target_link_libraries(graft_bench_generation PRIVATE graft_from_inside)

find_package(benchmark CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(graft_bench ${sources})
target_link_libraries(graft_bench PRIVATE graft_from_inside benchmark::benchmark_main hwy::hwy OpenMP::OpenMP_CXX)
