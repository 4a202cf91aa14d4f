# For a test program: it works under the sanitizers too.
add_library(failing STATIC failing.c)
target_include_directories(failing PUBLIC .)
target_link_libraries(failing PUBLIC orlop_support)
target_link_options(failing INTERFACE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup)

# To preload into a program that was built without them.
add_library(fail-alloc MODULE preload.c)
set_target_properties(fail-alloc PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
