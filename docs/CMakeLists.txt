# Compiles every C++ snippet of the manual. tools/snippets.py says how to write one.
find_package(Python3 REQUIRED)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md *.md)
set(extractor ${PROJECT_SOURCE_DIR}/tools/snippets.py)
add_custom_command(OUTPUT snippets.cpp COMMAND Python3::Interpreter ${extractor} snippets.cpp ${pages}
                   DEPENDS ${extractor} ${pages})

add_library(snippets OBJECT ${CMAKE_CURRENT_BINARY_DIR}/snippets.cpp)
target_link_libraries(snippets PRIVATE graft)
target_compile_options(snippets PRIVATE -O0 -Wno-unused -Wno-unused-parameter -Wno-unused-result)

add_test(NAME Manual.TracesTodaysCompiler
         COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tools/check_trace.py ${CMAKE_CURRENT_SOURCE_DIR}/architecture.md
                 ${PROJECT_SOURCE_DIR}/examples/traced_step.cpp $<TARGET_FILE:example_traced_step>)
