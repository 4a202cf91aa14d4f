orlop_add_plugin(loop SOURCES loop.c copy.c devices.c image.c refiller.c reflink.c
                 shortfalls.c slot.c snapshots.c strays.c LIBRARIES orlop_support)
