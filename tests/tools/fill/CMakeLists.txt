add_executable(fill fill.c)
target_link_libraries(fill PRIVATE orlop_support)
