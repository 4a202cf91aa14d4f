orlop_add_test(memory SOURCES memory.c LIBRARIES orlop_core failing)
