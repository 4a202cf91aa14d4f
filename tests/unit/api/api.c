#include "http/metrics.h"
#include "support/base/json.h"
#include "support/testing.h"

START_TEST(a_label_cannot_forge_a_series)
{
    CLEANUP(metrics_clear) struct orlop_metrics metrics = {0};
    struct orlop_metric metric = {.size = sizeof(metric),
                                  .name = "size",
                                  .help = "One\nline.",
                                  .labels =
                                      (struct orlop_pair[]){{"of", "a\"} 1\nup \\é\xff"}, {0}},
                                  .value = 2};
    metrics_add(&metrics, &metric);
    metric.labels = (struct orlop_pair[]){{"a b", "c"}, {0}};
    metrics_add(&metrics, &metric);
    AUTO_FREE char *text = metrics_print(&metrics);
    ck_assert_str_eq(text, "# HELP size One\\nline.\n# TYPE size gauge\n"
                           "size{of=\"a\\\"} 1\\nup \\\\é?\"} 2\n");
}
END_TEST

START_TEST(a_body_is_measured_without_its_strings)
{
    static const struct {
        const char *text;
        struct json_extent extent;
    } cases[] = {
        {"1", {1, 0}},
        {"{\"a\": [1, 2], \"b\": {\"c\": 3}}", {6, 2}},
        {"[\"[,\\\"[,\\\\\", 1]", {3, 1}},
        {"]]][1", {2, 1}},
        {"\"\\", {1, 0}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct json_extent extent = json_extent(cases[i].text);
        ck_assert_uint_eq(extent.values, cases[i].extent.values);
        ck_assert_uint_eq(extent.depth, cases[i].extent.depth);
    }
}
END_TEST

TEST_SUITE("api", a_label_cannot_forge_a_series, a_body_is_measured_without_its_strings)
