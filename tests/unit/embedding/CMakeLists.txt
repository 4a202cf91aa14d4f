orlop_add_test(embedding SOURCES embedding.c LIBRARIES orlop_library)
orlop_add_test(blocking SOURCES blocking.c LIBRARIES orlop_library)

# tests/e2e/daemon.bats runs it.
add_executable(scratchpad ${PROJECT_SOURCE_DIR}/sdk/embedding/scratchpad.c)
target_link_libraries(scratchpad PRIVATE orlop_library)

# tests/e2e/embedding.bats builds it as an embedder does. This holds it to our warnings too.
add_library(stepwise OBJECT ${PROJECT_SOURCE_DIR}/sdk/embedding/stepwise.c)
target_link_libraries(stepwise PRIVATE Orlop::sdk)
