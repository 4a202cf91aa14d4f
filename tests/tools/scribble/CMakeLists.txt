add_executable(scribble scribble.c)
target_link_libraries(scribble PRIVATE orlop_support)
