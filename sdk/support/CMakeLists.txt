# Helpers that know only the public headers. Each user links just the objects that it calls.
file(GLOB sources CONFIGURE_DEPENDS base/*.c batch/*.c block/*.c kube/*.c schema/*.c time/*.c)
pkg_check_modules(MOUNT REQUIRED IMPORTED_TARGET GLOBAL mount)
add_library(orlop_support STATIC ${sources})
target_link_libraries(orlop_support PRIVATE PkgConfig::MOUNT ${CMAKE_DL_LIBS})
target_include_directories(orlop_support PUBLIC ..)
target_link_libraries(orlop_support PUBLIC Orlop::sdk PkgConfig::JANSSON Threads::Threads m)

# Apart, so that only those who read YAML link libyaml.
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
add_library(orlop_yaml STATIC yaml/documents.c yaml/emit.c yaml/scalar.c)
target_link_libraries(orlop_yaml PUBLIC orlop_support PkgConfig::YAML)

# For commands: those of the orlop program, and those that plugins bring.
pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET GLOBAL libevent_core libevent_extra)
file(GLOB sources CONFIGURE_DEPENDS cli/*.c)
add_library(orlop_cli_support STATIC ${sources})
target_link_libraries(orlop_cli_support PUBLIC orlop_yaml PkgConfig::EVENT)
