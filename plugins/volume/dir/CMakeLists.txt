orlop_add_plugin(dir SOURCES content.c copy.c dir.c draft.c folder.c holders.c metadata.c quota.c
                 scanner.c snapshots.c LIBRARIES orlop_support)
