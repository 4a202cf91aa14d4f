orlop_add_plugin(docker OPTIONAL
  SOURCES call.c create.c docker.c lookup.c marks.c mount.c names.c options.c remove.c report.c
  LIBRARIES orlop_support)
