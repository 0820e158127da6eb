# Each NAME.cpp is the program build/examples/NAME and the test example.NAME, which runs it without arguments
# in an empty folder.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE graft)
  if(NOT name STREQUAL tune_and_chat)  # It needs a model, which a test in tests/cli makes for it.
    add_test(NAME example.${name} COMMAND sh -c [[rm -rf "$0.run" && mkdir "$0.run" && cd "$0.run" && "$0"]]
                                          $<TARGET_FILE:example_${name}>)
  endif()
endforeach()
