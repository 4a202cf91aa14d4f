#include "support/time/clock.h"

#include "support/base/text.h"

#include <ctype.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * ORLOP_SECOND + now.tv_nsec;
}

int64_t clock_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_boot(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

void clock_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

struct timestamp_text timestamp_format(int64_t time)
{
    return timestamp_format_at(time, 0);
}

struct timestamp_text timestamp_format_at(int64_t time, int64_t utc_offset)
{
    struct timestamp_text result;
    int minutes = (int)(utc_offset / ORLOP_SECOND / 60);
    time_t seconds = time / ORLOP_SECOND - (time % ORLOP_SECOND < 0) + (time_t)minutes * 60;
    struct tm fields = {0};
    gmtime_r(&seconds, &fields);
    size_t used = strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%SZ", &fields) - 1;
    if (minutes != 0)
        snprintf(result.text + used, sizeof(result.text) - used, "%c%02d:%02d",
                 minutes < 0 ? '-' : '+', abs(minutes) / 60, abs(minutes) % 60);
    return result;
}

/* In a shape, '9' stands for any digit. */
static bool has_shape(const char *text, const char *shape)
{
    for (; *shape; text++, shape++) {
        if (*shape == '9' ? !isdigit((unsigned char)*text)
                          : toupper((unsigned char)*text) != *shape)
            return false;
    }
    return true;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + (text[1] - '0');
}

/* Reads ".25" as that part of `unit`, and returns what follows. */
static const char *read_fraction(const char *text, int64_t unit, int64_t *part)
{
    *part = 0;
    if (*text != '.')
        return text;
    for (text++; isdigit((unsigned char)*text); text++) {
        unit /= 10;
        *part += (*text - '0') * unit;
    }
    return text;
}

static bool read_offset(const char *text, int *seconds)
{
    *seconds = 0;
    if (has_shape(text, "Z"))
        return !text[1];
    if ((*text != '+' && *text != '-') || !has_shape(text + 1, "99:99") || text[6] ||
        two_digits(text + 1) > 23 || two_digits(text + 4) > 59)
        return false;
    *seconds = (two_digits(text + 1) * 60 + two_digits(text + 4)) * (*text == '-' ? -60 : 60);
    return true;
}

bool timestamp_parse(const char *text, int64_t *time)
{
    if (!text || !has_shape(text, "9999-99-99T99:99:99"))
        return false;
    const struct tm written = {.tm_year = two_digits(text) * 100 + two_digits(text + 2) - 1900,
                               .tm_mon = two_digits(text + 5) - 1,
                               .tm_mday = two_digits(text + 8),
                               .tm_hour = two_digits(text + 11),
                               .tm_min = two_digits(text + 14),
                               .tm_sec = two_digits(text + 17)};
    struct tm normal = written;
    int64_t seconds = timegm(&normal);
    int64_t fraction = 0;
    int offset = 0;
    bool exists = normal.tm_mon == written.tm_mon && normal.tm_mday == written.tm_mday &&
                  normal.tm_hour == written.tm_hour && normal.tm_min == written.tm_min;
    return exists && read_offset(read_fraction(text + 19, ORLOP_SECOND, &fraction), &offset) &&
           !__builtin_mul_overflow(seconds - offset, ORLOP_SECOND, &seconds) &&
           !__builtin_add_overflow(seconds, fraction, time);
}

/* Adds one number with its unit to `total`, and returns what follows, or NULL. */
static const char *read_duration_term(const char *text, int64_t *total)
{
    static const struct {
        const char *name;
        int64_t length;
    } units[] = {{"ns", 1},
                 {"us", 1000},
                 {"\u00b5s", 1000},
                 {"\u03bcs", 1000},
                 {"ms", ORLOP_MILLISECOND},
                 {"s", ORLOP_SECOND},
                 {"m", 60 * ORLOP_SECOND},
                 {"h", 3600 * ORLOP_SECOND}};
    size_t digits = strspn(text, "0123456789");
    int64_t part = 0;
    const char *name = read_fraction(text + digits, 0, &part);
    if (digits > 18 || (digits == 0 && name <= text + 1))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (!text_starts(name, units[i].name))
            continue;
        int64_t whole = digits ? strtoll(text, NULL, 10) : 0;
        read_fraction(text + digits, units[i].length, &part);
        bool overflow = __builtin_mul_overflow(whole, units[i].length, &whole) ||
                        __builtin_add_overflow(*total, whole, total) ||
                        __builtin_add_overflow(*total, part, total);
        return overflow ? NULL : name + strlen(units[i].name);
    }
    return NULL;
}

bool duration_parse(const char *text, int64_t *duration)
{
    if (!text)
        return false;
    bool negative = *text == '-';
    text += negative || *text == '+';
    int64_t total = 0;
    if (!text_equal(text, "0")) {
        do
            text = read_duration_term(text, &total);
        while (text && *text);
    }
    if (text)
        *duration = negative ? -total : total;
    return text;
}

int64_t backoff_delay(unsigned failures, int64_t first, int64_t most)
{
    int64_t delay = first;
    for (; failures > 1 && delay < most; failures--)
        delay *= 2;
    return MIN(delay, most);
}
