add_library(hollow-fallocate MODULE hollow_fallocate.c)
set_target_properties(hollow-fallocate PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
