# The tests link the controller too, and give it a clock of their own.
add_library(orlop_cronjob STATIC actions.c controller.c plan.c problems.c report.c)
target_include_directories(orlop_cronjob PUBLIC ..)
target_link_libraries(orlop_cronjob PUBLIC orlop_support)

orlop_add_plugin(cronjob DECLARES SOURCES command_run.c command_suspend.c cronjob.c lease.c view.c
                 LIBRARIES orlop_cronjob orlop_cli_support)
