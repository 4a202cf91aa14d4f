pkg_check_modules(CORE_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL libconfig libevent_core
                  libevent_extra mount blkid)

file(GLOB sources CONFIGURE_DEPENDS
     base/*.c config/*.c plugin/*.c objects/*.c node/*.c claims/*.c stats/*.c
     agent/*.c client/*.c http/*.c)
add_library(orlop_core_objects OBJECT ${sources})
target_include_directories(orlop_core_objects PUBLIC .)
orlop_folders("${CMAKE_INSTALL_PREFIX}" TRUE)
set_property(SOURCE plugin/installation.c PROPERTY COMPILE_DEFINITIONS
  ORLOP_CONFIG_DIR="${config_dir}" ORLOP_STATE_DIR="${state_dir}" ORLOP_RUN_DIR="${run_dir}")
set_property(SOURCE plugin/folders.c PROPERTY COMPILE_DEFINITIONS
  ORLOP_BIN_TO_LIB="${ORLOP_BIN_TO_LIB}")
target_link_libraries(orlop_core_objects PUBLIC orlop_support orlop_private_sdk
                      PkgConfig::CORE_LIBRARIES ${CMAKE_DL_LIBS})

# With its private functions in reach, for the tests.
add_library(orlop_core STATIC)
target_link_libraries(orlop_core PUBLIC orlop_core_objects)

# It is never unloaded, since an abandoned worker may still be running in it.
add_library(orlop_library SHARED)
target_link_libraries(orlop_library PRIVATE orlop_core_objects PUBLIC Orlop::sdk)
target_link_options(orlop_library PRIVATE LINKER:-z,defs,-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/liborlop.map)
set_target_properties(orlop_library PROPERTIES OUTPUT_NAME orlop VERSION 1.${PROJECT_VERSION_MINOR}
                      SOVERSION 1 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/liborlop.map)
install(TARGETS orlop_library LIBRARY NAMELINK_COMPONENT development)

include(static.cmake)

add_subdirectory(programs/orlopd)
add_subdirectory(programs/orlop)
add_subdirectory(programs/orlop-plugin)
