orlop_add_test(pools SOURCES pools.c LIBRARIES orlop_core)
