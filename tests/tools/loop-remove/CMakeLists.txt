add_executable(loop-remove loop_remove.c)
target_link_libraries(loop-remove PRIVATE orlop_support)
