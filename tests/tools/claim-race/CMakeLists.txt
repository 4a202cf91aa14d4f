add_executable(claim-race claim_race.c)
target_link_libraries(claim-race PRIVATE orlop_support)
