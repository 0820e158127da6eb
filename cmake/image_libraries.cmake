# The libraries of framework/io/images, as one target for the library, its tests and the fuzzer.
add_library(graft_image_libraries INTERFACE IMPORTED)

foreach(header jpeglib.h png.h webp/demux.h libexif/exif-data.h)
  string(MAKE_C_IDENTIFIER ${header} name)
  find_path(GRAFT_FOLDER_OF_${name} ${header} REQUIRED)
  target_include_directories(graft_image_libraries INTERFACE ${GRAFT_FOLDER_OF_${name}})
endforeach()

foreach(name jpeg png webp webpdemux exif)
  find_library(GRAFT_LIBRARY_${name} ${name} REQUIRED)
  target_link_libraries(graft_image_libraries INTERFACE ${GRAFT_LIBRARY_${name}})
endforeach()
