# The decisions stand apart so that the unit tests and the simulation can link them.
add_library(orlop_autogrow_rules STATIC decide.c history.c policy.c)
target_link_libraries(orlop_autogrow_rules PUBLIC orlop_support)

orlop_add_plugin(autogrow DECLARES
  SOURCES autogrow.c command_top.c grower.c report.c review.c sampler.c tripwire.c view.c
  LIBRARIES orlop_autogrow_rules orlop_cli_support)
