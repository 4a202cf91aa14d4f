#include "support/kube/quantity.h"

#include "support/base/text.h"

#include <ctype.h>
#include <inttypes.h>

#define MOST_DIGITS 64
/* Kubernetes prints 1.2Gi as 1288490188800m. Below this many bytes, "m" is a mistake for "Mi". */
#define LEAST_FRACTIONAL_BYTES (64 * INT64_C(1024))

static const char BINARY_UNITS[] = "KMGTPE";

/* digits * 10^exponent, with the least significant digit first. */
struct decimal {
    uint8_t digits[MOST_DIGITS + 24];
    int count;
    int exponent;
};

static const char *read_digits(const char *text, struct decimal *number)
{
    size_t whole = strspn(text, "0123456789");
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, "0123456789") : 0;
    const char *end = text + whole + (text[whole] == '.') + fraction;
    if (whole + fraction == 0 || whole + fraction > MOST_DIGITS)
        return NULL;
    for (const char *at = end; at-- > text;) {
        if (*at != '.')
            number->digits[number->count++] = (uint8_t)(*at - '0');
    }
    number->exponent -= (int)fraction;
    return end;
}

static void multiply(struct decimal *number, unsigned factor)
{
    unsigned carry = 0;
    for (int i = 0; i < number->count || carry; i++) {
        carry += number->digits[i] * factor;
        number->digits[i] = (uint8_t)(carry % 10);
        carry /= 10;
        number->count = MAX(number->count, i + 1);
    }
}

static bool apply_suffix(const char *suffix, struct decimal *number)
{
    static const char decimal_units[] = "num kMGTPE";
    if (!suffix[0])
        return true;
    const char *unit = strchr(decimal_units, suffix[0]);
    if (unit && *unit != ' ' && !suffix[1]) {
        number->exponent += 3 * (int)(unit - decimal_units) - 9;
        return true;
    }
    unit = strchr(BINARY_UNITS, suffix[0]);
    if (unit && text_equal(suffix + 1, "i")) {
        for (const char *step = BINARY_UNITS; step <= unit; step++)
            multiply(number, 1024);
        return true;
    }
    int64_t power = 0;
    if (tolower((unsigned char)suffix[0]) != 'e' || !text_to_integer(suffix + 1, &power) ||
        power < -1000 || power > 1000)
        return false;
    number->exponent += (int)power;
    return true;
}

static bool round_up(const struct decimal *number, int64_t *value)
{
    int64_t whole = 0;
    bool remainder = false;
    for (int place = number->count - 1 + number->exponent; place >= MIN(number->exponent, 0);
         place--) {
        int index = place - number->exponent;
        int digit = index >= 0 ? number->digits[index] : 0;
        if (place < 0)
            remainder |= digit != 0;
        else if (__builtin_mul_overflow(whole, 10, &whole) ||
                 __builtin_add_overflow(whole, digit, &whole))
            return false;
    }
    return !__builtin_add_overflow(whole, (int)remainder, value);
}

static bool parse_scaled(const char *text, int exponent, int64_t *value)
{
    if (!text)
        return false;
    bool negative = *text == '-';
    struct decimal number = {.exponent = exponent};
    const char *suffix = read_digits(text + (negative || *text == '+'), &number);
    int64_t magnitude = 0;
    if (!suffix || !apply_suffix(suffix, &number) || !round_up(&number, &magnitude))
        return false;
    *value = negative ? -magnitude : magnitude;
    return true;
}

bool quantity_parse(const char *text, int64_t *value)
{
    return parse_scaled(text, 0, value);
}

bool quantity_parse_milli(const char *text, int64_t *value)
{
    return parse_scaled(text, 3, value);
}

struct quantity_text quantity_format(int64_t value)
{
    struct quantity_text result;
    int unit = 0;
    for (; value != 0 && value % 1024 == 0; unit++)
        value /= 1024;
    if (unit > 0)
        snprintf(result.text, sizeof(result.text), "%" PRId64 "%ci", value, BINARY_UNITS[unit - 1]);
    else if (value == 1000 || value == -1000) /* Kubernetes writes values under 1Ki in decimal. */
        snprintf(result.text, sizeof(result.text), "%" PRId64 "k", value / 1000);
    else
        snprintf(result.text, sizeof(result.text), "%" PRId64, value);
    return result;
}

struct quantity_text quantity_approximate(uint64_t bytes)
{
    struct quantity_text result;
    unsigned shift = 0;
    while (shift < 60 && bytes >> shift >= 1024)
        shift += 10;
    uint64_t whole = bytes >> shift;
    uint64_t tenths = (bytes - (whole << shift)) * 10 >> shift;
    if (shift == 0)
        snprintf(result.text, sizeof(result.text), "%" PRIu64, bytes);
    else if (tenths == 0 || whole >= 100)
        snprintf(result.text, sizeof(result.text), "%" PRIu64 "%ci", whole,
                 BINARY_UNITS[shift / 10 - 1]);
    else
        snprintf(result.text, sizeof(result.text), "%" PRIu64 ".%" PRIu64 "%ci", whole, tenths,
                 BINARY_UNITS[shift / 10 - 1]);
    return result;
}

bool size_parse(const char *text, uint64_t *bytes, struct size_problem *problem)
{
    int64_t value = 0;
    text = text_or(text, "");
    bool parsed = quantity_parse(text, &value);
    bool fractional_unit = text_ends(text, "m") || text_ends(text, "u") || text_ends(text, "n");
    if (parsed && value >= (fractional_unit ? LEAST_FRACTIONAL_BYTES : 0)) {
        *bytes = (uint64_t)value;
        return true;
    }

    int digits = (int)MIN(strspn(text, "0123456789."), 24);
    const char *suffix = text + digits + strspn(text + digits, " ");
    int unit = toupper((unsigned char)*suffix);
    char likely[32];
    snprintf(likely, sizeof(likely), "%.*s%ci", digits, text, unit);
    if (parsed && value < 0)
        snprintf(problem->text, sizeof(problem->text), "the size \"%.40s\" is negative", text);
    else if (!quantity_parse(likely, &value))
        snprintf(problem->text, sizeof(problem->text),
                 "\"%.40s\" is not a size: write a number and a unit, such as 512Mi or 1.5Gi, "
                 "below 8Ei",
                 text);
    else
        snprintf(problem->text, sizeof(problem->text), "\"%.40s\" %s: did you mean %s?", text,
                 parsed ? "counts thousandths of a byte" : "is not a size", likely);
    return false;
}
