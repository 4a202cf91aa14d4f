# For a test program: it works under the sanitizers too.
add_library(failing STATIC failing.c)
target_include_directories(failing PUBLIC .)
target_link_libraries(failing PUBLIC orlop_common)
target_link_options(failing INTERFACE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup)
