if(TARGET orlop_retention)
  orlop_add_test(retention SOURCES retention.c LIBRARIES orlop_retention)
endif()
