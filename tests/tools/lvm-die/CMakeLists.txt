add_library(lvm-die MODULE lvm_die.c)
set_target_properties(lvm-die PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
