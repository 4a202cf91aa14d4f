# Every build compiles the targets' own code, so that it stays sound and the linter knows its flags.
# With ORLOP_FUZZ they become programs, from just the sources that they need.
set(plugins ${PROJECT_SOURCE_DIR}/plugins)
set(core ${PROJECT_SOURCE_DIR}/core)
set(support ${PROJECT_SOURCE_DIR}/sdk/support)
include_directories(${plugins} ${core} ${PROJECT_SOURCE_DIR}/sdk)
link_libraries(Orlop::sdk PkgConfig::JANSSON)
add_compile_definitions(FUZZ_ZONE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/seeds/zone")

if(ORLOP_FUZZ)
  pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
  # Seeded runs would differ if addresses counted, as they do in the stack's depth and in maps' keys.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth)
  set_source_files_properties(${support}/base/map.c PROPERTIES
                              COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
  file(GLOB helpers ${support}/base/*.c ${support}/batch/job_cgroup.c ${support}/kube/*.c
       ${support}/time/*.c)
  add_library(fuzzed_support STATIC ${helpers})
endif()

# orlop_add_fuzzer(NAME [SOURCES file...] [LIBRARIES lib...]), from NAME.c
function(orlop_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(NOT ORLOP_FUZZ)
    add_library(fuzz_${name} OBJECT ${name}.c)
    return()
  endif()
  add_executable(fuzz_${name} ${name}.c ${arg_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LIBRARIES} fuzzed_support m)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_library(fuzzing_schedule OBJECT schedule.c)
add_library(fuzzing_scratch OBJECT scratch.c)

file(GLOB calendar ${plugins}/schedule/calendar/*.c)
file(GLOB cron ${plugins}/schedule/cron/*.c)
file(GLOB yaml ${support}/yaml/*.c)
set(cgroup counters.c kernel_file.c names.c proc.c)
list(TRANSFORM cgroup PREPEND ${plugins}/stats/cgroup/)

orlop_add_fuzzer(calendar SOURCES ${calendar} LIBRARIES fuzzing_schedule)
orlop_add_fuzzer(cgroup SOURCES ${cgroup} LIBRARIES fuzzing_scratch)
orlop_add_fuzzer(criterion SOURCES ${core}/programs/orlop/criterion.c ${support}/schema/selector.c
                 ${support}/schema/names.c)
orlop_add_fuzzer(cron SOURCES ${cron} LIBRARIES fuzzing_schedule)
orlop_add_fuzzer(docker SOURCES ${plugins}/service/docker/names.c
                 ${plugins}/service/docker/options.c ${support}/schema/names.c)
orlop_add_fuzzer(grpc)
orlop_add_fuzzer(quantity)
orlop_add_fuzzer(record SOURCES ${core}/node/record.c ${core}/base/error.c
                 ${plugins}/service/jobs/record.c LIBRARIES fuzzing_scratch)
orlop_add_fuzzer(retention SOURCES ${plugins}/service/snapshots/retention.c)
pkg_check_modules(STREAM QUIET IMPORTED_TARGET libarchive libxxhash libevent_extra)
if(STREAM_FOUND)
  set(stream meter.c outlet.c pack.c raw.c tree.c unpack.c)
  list(TRANSFORM stream PREPEND ${plugins}/service/transfer/program/)
  orlop_add_fuzzer(stream SOURCES ${stream} ${support}/block/device.c ${support}/cli/output.c
                   LIBRARIES PkgConfig::STREAM)
endif()
orlop_add_fuzzer(yaml SOURCES ${yaml} LIBRARIES PkgConfig::YAML)
orlop_add_fuzzer(zone)
