# Each file commands/NAME.c defines `command_NAME`, and the table is made from their names.
file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
set(table "")
foreach(command IN LISTS commands)
  cmake_path(GET command STEM name)
  string(APPEND table "COMMAND(${name})\n")
endforeach()
file(CONFIGURE OUTPUT commands.inc CONTENT "${table}")

# All but main(), so that the unit tests can link it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(orlop_cli STATIC ${sources} ${commands})
target_include_directories(orlop_cli PUBLIC ../.. PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(orlop_cli PUBLIC orlop_cli_support PRIVATE PkgConfig::MOUNT)
# For commands that load plugins with no daemon.
if(TARGET orlop_core)
  target_link_libraries(orlop_cli PUBLIC orlop_core)
endif()

add_executable(orlop main.c)
target_link_libraries(orlop PRIVATE orlop_cli)
install(TARGETS orlop)
