orlop_add_plugin(dir SOURCES dir.c holders.c quota.c scanner.c tree.c LIBRARIES orlop_support)
