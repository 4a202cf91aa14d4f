# The tests link the retention rules too.
add_library(orlop_retention STATIC retention.c)
target_include_directories(orlop_retention PUBLIC ..)
target_link_libraries(orlop_retention PUBLIC orlop_support)

orlop_add_plugin(snapshots DECLARES
                 SOURCES snapshots.c binder.c commands.c contents.c facts.c foreign.c job.c kinds.c
                         recover.c report.c revert.c review.c schedules.c sources.c view.c
                 LIBRARIES orlop_retention orlop_cli_support)
