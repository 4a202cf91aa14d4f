if(TARGET orlop_autogrow_rules)
  orlop_add_test(autogrow_policy SOURCES policy.c LIBRARIES orlop_autogrow_rules)
  orlop_add_test(autogrow_decide SOURCES decide.c LIBRARIES orlop_autogrow_rules)
  orlop_add_test(autogrow_simulation SOURCES simulation.c LIBRARIES orlop_autogrow_rules)
  orlop_add_test(autogrow_top LIBRARIES orlop_cli
                 SOURCES top.c ${PROJECT_SOURCE_DIR}/plugins/service/autogrow/command_top.c)
endif()
