# The contracts. They need no test library: `orlop plugin check` and the tests both run them.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(orlop_contract STATIC ${sources})
target_include_directories(orlop_contract PUBLIC .)
target_link_libraries(orlop_contract PUBLIC orlop_core)
