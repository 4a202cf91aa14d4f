add_library(orlop_cgroup STATIC counters.c kernel_file.c names.c pods.c proc.c)
target_link_libraries(orlop_cgroup PUBLIC orlop_support)
orlop_add_plugin(cgroup SOURCES cgroup.c LIBRARIES orlop_cgroup)
