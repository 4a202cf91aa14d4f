#include "support/cli/top.h"
#include "../cli/capture.h"
#include "service/autogrow/commands.h"

START_TEST(top_shows_a_rate_only_while_a_volume_fills)
{
    json_auto_t *items = json_parse("[{\"claim\": \"a\", \"bytesPerSecond\": 2048},"
                                    " {\"claim\": \"b\", \"bytesPerSecond\": -4096}]");
    AUTO_TABLE struct table table = {0};
    capture_begin();
    top_volumes.tabulate(&(struct invocation){.namespace_name = "default"}, items, false, &table);
    table_print(&table);
    const char *shown = captured();
    ck_assert_contains(shown, "+2Ki/s");
    ck_assert_ptr_null(strstr(shown, "4Ki/s"));
}
END_TEST

TEST_SUITE("top", top_shows_a_rate_only_while_a_volume_fills)
