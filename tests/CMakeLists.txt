find_package(GTest CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
include(GoogleTest)

# Test code only drives the library, and builds several times faster unoptimised.
add_compile_options(-O0)

add_library(test_support INTERFACE)
target_link_libraries(test_support INTERFACE graft_from_inside GTest::gmock GTest::gtest_main)
target_link_libraries(test_support INTERFACE graft_image_libraries)  # Tests encode their own images.
target_compile_definitions(test_support INTERFACE GRAFT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# One program a folder: tests/ir becomes ir_tests.
foreach(suite ir shape compile tensor io fuzz ops optim models embedding cli)
  add_executable(${suite}_tests)
  graft_add_sources(${suite}_tests ${suite}/*.cpp)
  target_link_libraries(${suite}_tests PRIVATE test_support)
  gtest_discover_tests(${suite}_tests DISCOVERY_MODE PRE_TEST)
endforeach()
add_subdirectory(parallel)

target_sources(compile_tests PRIVATE ${PROJECT_SOURCE_DIR}/bench/workload.cpp)  # The published architectures.
target_compile_definitions(cli_tests PRIVATE GRAFT_PROGRAM="$<TARGET_FILE:graft_cli>")
target_compile_definitions(cli_tests PRIVATE GRAFT_CHAT_EXAMPLE="$<TARGET_FILE:example_tune_and_chat>")
add_dependencies(cli_tests graft_cli example_tune_and_chat)
target_link_libraries(cli_tests PRIVATE OpenSSL::Crypto)  # The mock hub names files by their hashes.
target_link_libraries(ops_tests PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

# The compiler's and the operators' tests again, with every kernel held to an older instruction set.
# Below AVX2, all vector code runs on the tile interpreter.
if(GRAFT_PROCESSOR STREQUAL "x64")
  if(GRAFT_SANITIZE)
    # These spend their time in the passes or the interpreter, which are the same for every instruction set.
    set(left_out RandomPrograms.* RandomGraphs.* Speedups.* Onnx.* */interpreter *.SecondDerivatives
                 SecondOrder.MatchesFiniteDifferences/*)
    list(JOIN left_out : left_out)
    set(isa_filter --gtest_filter=-${left_out})
  endif()
  # On a CPU with nothing newer than AVX2, that repeat would run the very same code again.
  set(AVX2_guard sh -c [[grep -qE 'avx512f|avx_vnni' /proc/cpuinfo || exit 77 && exec "$0" "$@"]])
  foreach(isa AVX2 SSE41)
    foreach(suite compile ops)
      add_test(NAME ${isa}.${suite}
               COMMAND ${${isa}_guard} $<TARGET_FILE:${suite}_tests> --gtest_brief=1 ${isa_filter})
      set_tests_properties(${isa}.${suite} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa} LABELS isa
                                                      SKIP_RETURN_CODE 77)
    endforeach()
  endforeach()
endif()

target_link_libraries(embedding_tests PRIVATE OpenMP::OpenMP_CXX DNNL::dnnl ${CMAKE_DL_LIBS})
foreach(setting OMP_THREAD_LIMIT=1 OMP_MAX_ACTIVE_LEVELS=0 OMP_DYNAMIC=true)
  add_test(NAME OneDnnThreads.${setting} COMMAND embedding_tests --gtest_filter=OneDnnThreads.AllDo*)
  set_tests_properties(OneDnnThreads.${setting} PROPERTIES ENVIRONMENT "${setting};OMP_NUM_THREADS=2,2")
endforeach()
add_test(NAME UsableCores.OMP_PROC_BIND COMMAND embedding_tests --gtest_filter=UsableCores.*)
set_tests_properties(UsableCores.OMP_PROC_BIND PROPERTIES ENVIRONMENT OMP_PROC_BIND=true)
if(GRAFT_INSTALL)
  add_test(NAME Package.RefusesWhatDoesNotFit
           COMMAND ${CMAKE_COMMAND} -Dsource=${PROJECT_SOURCE_DIR} -Dbuild=${PROJECT_BINARY_DIR}
                   -Dversion=${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/embedding/package_test.cmake)
endif()
add_test(NAME Exports.AreGraftsOwn COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/embedding/exports.sh $<TARGET_FILE:graft>)
