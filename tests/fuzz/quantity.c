/* The input is a quantity. Its first eight bytes are also a number to format. */
#include "fuzz.h"

#include "support/kube/quantity.h"

#include <math.h>

static void check_formats(int64_t value)
{
    int64_t again = 0;
    REQUIRE(quantity_parse(quantity_format(value).text, &again) && again == value);
    if (value < 0)
        return;
    REQUIRE(quantity_parse(quantity_approximate((uint64_t)value).text, &again));
    REQUIRE(again <= value && value - again <= value / 10);
}

/* The same sum in floating point, for a text that is known to be a quantity. */
static long double estimate(const char *text)
{
    static const char units[] = "num kMGTPE";
    char *suffix = NULL;
    long double number = strtold(text, &suffix);
    if (!*suffix)
        return number;
    const char *unit = strchr(units, *suffix == 'K' ? 'k' : *suffix);
    REQUIRE(unit);
    return number * powl(suffix[1] == 'i' ? 1024 : 1000, unit - units - 3);
}

static void check_rounding(int64_t value, long double exact)
{
    long double slack = fabsl(exact) * 1e-17L;
    long double added = exact < 0 ? exact - value : value - exact;
    REQUIRE(added >= -slack && added <= 1 + slack);
    REQUIRE((value == 0) == (exact == 0));
}

static void check_size(const char *text)
{
    uint64_t bytes = 0;
    int64_t value = 0;
    struct size_problem problem = {""};
    if (size_parse(text, &bytes, &problem)) {
        REQUIRE(quantity_parse(text, &value) && value >= 0 && (uint64_t)value == bytes);
        return;
    }
    REQUIRE(problem.text[0]);
    if (!text_ends(problem.text, "?"))
        return;
    const char *last_word = strrchr(problem.text, ' ') + 1;
    AUTO_FREE char *suggestion = input_text(last_word, strlen(last_word) - 1);
    REQUIRE(size_parse(suggestion, &bytes, &problem));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = input_text(data, size);
    int64_t value = 0;
    int64_t thousandths = 0;
    bool parsed = quantity_parse(text, &value);
    if (parsed) {
        check_rounding(value, estimate(text));
        check_formats(value);
    }
    if (quantity_parse_milli(text, &thousandths)) {
        REQUIRE(parsed);
        check_rounding(thousandths, estimate(text) * 1000);
    }
    check_size(text);

    memcpy(&value, data, MIN(size, sizeof(value)));
    /* As in Kubernetes, the range is the same on both sides of zero. */
    check_formats(MAX(value, -INT64_MAX));
    return 0;
}
