cmake_minimum_required(VERSION 3.20)
project(orlop VERSION 0.2.0 DESCRIPTION "A storage agent for Linux" LANGUAGES C)

option(ORLOP_WERROR "Treat warnings as errors" OFF)
option(ORLOP_FUZZ "Build only the fuzz targets, with clang, as tests/fuzz/run does" OFF)
set(ORLOP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(ORLOP_STATE_DIR "" CACHE STRING "The agent's state, if not where the prefix would have it")
set(ORLOP_RUN_DIR "" CACHE STRING "The folder of the agent's socket, likewise")
set(ORLOP_UNIT_DIR lib/systemd/system CACHE STRING "The folder for systemd's units")

include(CTest)
include(GNUInstallDirs)
include(etc/cmake/folders.cmake)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(CheckPIESupported)
check_pie_supported()
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME agent)

# The build tree has the shape of the install tree, so the programs run in place.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
file(RELATIVE_PATH ORLOP_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(ORLOP_PLUGIN_BUILD_DIR ${PROJECT_BINARY_DIR}/lib/orlop)
set(ORLOP_PLUGIN_INSTALL_DIR ${CMAKE_INSTALL_LIBDIR}/orlop)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 ORLOP_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wconversion -Wsign-conversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
  -Wold-style-definition -Wformat=2 -Wcast-qual -Wwrite-strings -Wundef -Wvla
  -Wno-missing-field-initializers $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
  -fstack-protector-strong -fstack-clash-protection -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,relro,-z,now)
if(ORLOP_WERROR)
  add_compile_options(-Werror)
endif()
if(ORLOP_SANITIZE)
  add_compile_options(-fsanitize=${ORLOP_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ORLOP_SANITIZE})
elseif(NOT CMAKE_C_FLAGS MATCHES FORTIFY)
  add_compile_options("$<$<CONFIG:Release,RelWithDebInfo,MinSizeRel>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
endif()

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

if(ORLOP_FUZZ)
  add_subdirectory(sdk EXCLUDE_FROM_ALL)
  add_subdirectory(tests/fuzz)
  return()
endif()

add_subdirectory(sdk)
add_subdirectory(sdk/support)
add_subdirectory(plugins)
add_subdirectory(core)
add_subdirectory(sdk/kit)
add_subdirectory(etc)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
