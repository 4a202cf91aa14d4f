#include "support/base/json.h"

#include "failing.h"
#include "support/base/text.h"
#include "support/testing.h"

static const char SAMPLE[] =
    " {\"a key that outgrows the first buffer\": [0, -0, 12, -9223372036854775808, 1.5, -0.25e-3,"
    "1E+2, 1e308, 9223372036854775807, true, false, null, [], {}],\r\n\t\"\": \"\", \"b\": {\"c\":"
    "\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u0010\\u00e9\\u20AC\\ud83d\\ude00\\udbff\\udfff\", \"c\": 1,"
    "\"d\\u07ff\\u0800\\ud800\\udc00\\n\": \"é€😀\xf4\x8f\xbf\xbf\xed\x9f\xbf\xe0\xa0\x80\"}} ";

START_TEST(bad_text_is_no_lack_of_memory)
{
    static const char *const texts[] = {"", "1", "{", "{} x", "[1e999]", "[\"\xff\"]", NULL};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        errno = ENOMEM;
        ck_assert(!json_parse(texts[i]) && errno == EINVAL);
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

TEST_SUITE("json", bad_text_is_no_lack_of_memory, a_failed_allocation_is_no_bad_text,
           a_failed_allocation_prints_nothing)
