#include "common/json.h"

#include "common/text.h"
#include "failing.h"
#include "support/testing.h"

static const char SAMPLE[] =
    " {\"a key that outgrows the first buffer\": [0, -0, 12, -9223372036854775808, 1.5, -0.25e-3,"
    "1E+2, 1e308, 9223372036854775807, true, false, null, [], {}],\r\n\t\"\": \"\", \"b\": {\"c\":"
    "\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u0010\\u00e9\\u20AC\\ud83d\\ude00\\udbff\\udfff\", \"c\": 1,"
    "\"d\\u07ff\\u0800\\ud800\\udc00\\n\": \"é€😀\xf4\x8f\xbf\xbf\xed\x9f\xbf\xe0\xa0\x80\"}} ";

/* Says whether it is JSON. */
static bool check_as_jansson(const char *text)
{
    json_auto_t *expected = json_loads(text, 0, NULL);
    errno = ENOMEM;
    json_auto_t *value = json_parse(text);
    if (expected ? !json_equal(value, expected) : value || errno != EINVAL)
        ck_abort_msg("it differs on %.500s", text);
    return value;
}

START_TEST(it_parses_as_jansson_does)
{
    static const char likely[] = "\"\\u0189abcdDeEf.+-,:[]{} x";
    ck_assert(check_as_jansson(SAMPLE));
    unsigned seed = 1;
    size_t valid = 0;
    for (int round = 0; round < 40000; round++) {
        char text[sizeof(SAMPLE)];
        memcpy(text, SAMPLE, sizeof(text));
        for (int edits = 1 + rand_r(&seed) % 2; edits > 0; edits--) {
            size_t at = (size_t)rand_r(&seed) % (sizeof(text) - 1);
            int how = rand_r(&seed) % 3;
            if (how == 0)
                memmove(text + at, text + at + 1, sizeof(text) - at - 1);
            else if (how == 1)
                text[at] = likely[(size_t)rand_r(&seed) % sizeof(likely)];
            else
                text[at] = (char)rand_r(&seed);
        }
        valid += check_as_jansson(text);
    }
    ck_assert_uint_gt(valid, 2000);
    ck_assert(!check_as_jansson("1") && !check_as_jansson("") && !json_parse(NULL));
}
END_TEST

START_TEST(it_nests_as_deep_as_jansson_does)
{
    for (size_t depth = 2047; depth <= 2049; depth++) {
        char text[2 * 2049 + 1] = "";
        memset(text, '[', depth);
        memset(text + depth, ']', depth);
        ck_assert(check_as_jansson(text) == (depth <= 2048));
    }
}
END_TEST

START_TEST(a_failed_allocation_is_no_bad_text)
{
    json_auto_t *expected = json_parse(SAMPLE);
    struct failing turn = {0};
    while (failing_next(&turn)) {
        failing_begin(&turn);
        json_auto_t *value = json_parse(SAMPLE);
        bool failed = failing_end(&turn);
        ck_assert(failed ? !value && errno == ENOMEM : json_equal(value, expected));
    }
    ck_assert_uint_gt(turn.number, 20);
}
END_TEST

START_TEST(a_failed_allocation_prints_nothing)
{
    json_auto_t *value = json_parse(SAMPLE);
    AUTO_FREE char *expected = json_dumps(value, JSON_COMPACT);
    for (struct failing turn = {0}; failing_next(&turn);) {
        failing_begin(&turn);
        AUTO_FREE char *text = json_print(value);
        bool failed = failing_end(&turn);
        ck_assert_pstr_eq(text, failed ? NULL : expected);
    }
}
END_TEST

TEST_SUITE("json", it_parses_as_jansson_does, it_nests_as_deep_as_jansson_does,
           a_failed_allocation_is_no_bad_text, a_failed_allocation_prints_nothing)
