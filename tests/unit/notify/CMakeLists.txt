if(TARGET orlop_notify_rules)
  orlop_add_test(notify SOURCES ledger.c LIBRARIES orlop_notify_rules)
endif()
