# The public headers are graft.h and all that it includes. Programs get copies of them under <graft/...>, the same
# in the build tree as when installed: "framework/tensor/graph.h" becomes <graft/tensor/graph.h>.
set(GRAFT_INCLUDE_DIR ${PROJECT_BINARY_DIR}/public)

block()
  set(waiting graft.h)
  set(copies)
  while(waiting)
    list(POP_FRONT waiting header)
    string(REGEX REPLACE "^framework/" "" public_name ${header})
    set(copy ${GRAFT_INCLUDE_DIR}/graft/${public_name})
    if(copy IN_LIST copies)
      continue()
    endif()
    list(APPEND copies ${copy})

    file(READ ${PROJECT_SOURCE_DIR}/${header} text)
    string(REGEX MATCHALL "#include \"[^\"]+" included "${text}")
    list(TRANSFORM included REPLACE "#include \"" "")
    list(APPEND waiting ${included})

    string(REGEX REPLACE "#include \"(framework/)?([^\"]+)\"" "#include <graft/\\2>" text "${text}")
    file(CONFIGURE OUTPUT ${copy} CONTENT "@text@" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  endwhile()

  file(GLOB_RECURSE outdated ${GRAFT_INCLUDE_DIR}/*)
  list(REMOVE_ITEM outdated ${copies})
  if(outdated)
    file(REMOVE ${outdated})
  endif()
endblock()
