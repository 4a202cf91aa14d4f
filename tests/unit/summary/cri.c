#include "stats/cri/convert.h"
#include "stats/cri/inventory.h"
#include "support/base/text.h"
#include "support/testing.h"

#include <math.h>

/* The generated structs want writable text. */
#define TEXT(literal) ((char[]){literal})
#define SANDBOX(ID, NAME, UID, STATE, CREATED)                                                     \
    (&(Cri__Sandbox){.id = TEXT(ID),                                                               \
                     .metadata = &(Cri__SandboxMetadata){.name = TEXT(NAME),                       \
                                                         .uid = TEXT(UID),                         \
                                                         .namespace_name = TEXT("default")},       \
                     .state = CRI__SANDBOX_STATE__##STATE,                                         \
                     .created_at = (CREATED)})
#define CONTAINER(ID, NAME, STATE, CREATED)                                                        \
    (&(Cri__Container){.id = TEXT(ID),                                                             \
                       .sandbox_id = TEXT("sandbox"),                                              \
                       .metadata = &(Cri__ContainerMetadata){.name = TEXT(NAME)},                  \
                       .state = CRI__CONTAINER_STATE__##STATE,                                     \
                       .created_at = (CREATED)})
#define NUMBER(number) (&(Cri__Number){.value = (number)})

START_TEST(terminated_sandboxes_are_dropped)
{
    Cri__Sandbox *items[] = {
        SANDBOX("b-stopped", "b", "1", NOT_READY, 9), SANDBOX("c-old", "c", "1", NOT_READY, 1),
        SANDBOX("a-lone", "a", "1", NOT_READY, 1),    &(Cri__Sandbox){.id = TEXT("nameless")},
        SANDBOX("b-ending", "b", "2", READY, 1),      SANDBOX("d-twin", "d", "1", READY, 1),
        SANDBOX("c-newest", "c", "2", NOT_READY, 2),  SANDBOX("b-new", "b", "3", READY, 2),
        SANDBOX("d-newest", "d", "1", READY, 2),      SANDBOX("", "e", "1", READY, 1),
    };
    AUTO_BUFFER struct buffer kept = {0};
    for (size_t i = 0, count = keep_live_sandboxes(items, ARRAY_SIZE(items)); i < count; i++)
        buffer_join(&kept, " ", items[i]->id);
    ck_assert_str_eq(kept.text, "a-lone b-new b-ending c-newest d-newest");
    ck_assert_uint_eq(keep_live_sandboxes(NULL, 0), 0);
}

START_TEST(only_running_containers_stay)
{
    Cri__Container *items[] = {
        CONTAINER("crashed", "a", EXITED, 9), CONTAINER("b-old", "b", RUNNING, 1),
        CONTAINER("a", "a", RUNNING, 2),      CONTAINER("waiting", "c", CREATED, 1),
        CONTAINER("b-new", "b", RUNNING, 2),  CONTAINER("nameless", "", RUNNING, 1),
        CONTAINER("lost", "d", UNKNOWN, 1),
    };
    AUTO_BUFFER struct buffer kept = {0};
    for (size_t i = 0, count = keep_live_containers(items, ARRAY_SIZE(items)); i < count; i++)
        buffer_join(&kept, " ", items[i]->id);
    ck_assert_str_eq(kept.text, "a b-new");
}

START_TEST(zero_is_a_figure_except_where_it_stands_for_none)
{
    Cri__PressureLine line = {.total = 5, .avg10 = 0.29, .avg60 = NAN, .avg300 = -1};
    const Cri__ContainerStats stats = {
        .cpu = &(Cri__CpuUsage){.usage_core_nano_seconds = NUMBER(0),
                                .pressure = &(Cri__Pressure){.some = &line}},
        .memory = &(Cri__MemoryUsage){.available_bytes = NUMBER(0)},
        .swap = &(Cri__SwapUsage){.available_bytes = NUMBER(UINT64_MAX - 4096)},
    };
    struct figures figures = {0};
    convert_container(&stats, &figures);
    convert_filesystem(&(Cri__FilesystemUsage){.used_bytes = NUMBER(0)}, &figures);

    struct figures expected = {0};
    figures_set(&expected, FIGURE_CPU_USAGE, 0);
    figures_set(&expected, FIGURE_CPU_PRESSURE + PRESSURE_TOTAL, 5);
    figures_set(&expected, FIGURE_CPU_PRESSURE + PRESSURE_AVG10, 29);
    ck_assert_int_eq(memcmp(&figures, &expected, sizeof(figures)), 0);
}

TEST_SUITE("cri", terminated_sandboxes_are_dropped, only_running_containers_stay,
           zero_is_a_figure_except_where_it_stands_for_none)
