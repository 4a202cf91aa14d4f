cmake_minimum_required(VERSION 3.20)
project(orlop-examples LANGUAGES C CXX)

find_package(Orlop REQUIRED)
find_package(PkgConfig REQUIRED)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)

orlop_add_plugin(folders SOURCES folders/folders.c)

# It needs settings, so it is loaded only when the configuration names it.
pkg_check_modules(REST REQUIRED IMPORTED_TARGET libcurl jansson)
orlop_add_plugin(array OPTIONAL LIBRARIES PkgConfig::REST
                 SOURCES array/access.c array/array.c array/device.c array/disks.c array/node.c
                         array/rest.c array/snapshots.c)

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
orlop_add_plugin(seeds DECLARES SOURCES seeds/commands.c seeds/seeds.c LIBRARIES PkgConfig::JANSSON)

orlop_add_plugin(spread SOURCES spread/spread.cpp)
target_compile_features(orlop_plugin_spread PRIVATE cxx_std_20)
