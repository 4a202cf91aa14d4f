#include "parse.h"

#include "support/base/text.h"
#include "support/time/clock.h"

#include <ctype.h>
#include <strings.h>

#define FIELD_ORDER "minute, hour, day of month, month, day of week"

static const struct grammar {
    const char *name;
    int least;
    int most;
    /* Three letters for each value, from the least. */
    const char *names;
    const char *allowed;
} grammars[CRON_FIELDS] = {
    {"minute", 0, 59, "", "0-59"},
    {"hour", 0, 23, "", "0-23"},
    {"day of month", 1, 31, "", "1-31"},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec", "1-12 or jan-dec"},
    {"day of week", 0, 6, "sunmontuewedthufrisat", "0-6 or sun-sat"},
};

static const struct {
    const char *name;
    const char *fields;
} descriptors[] = {
    {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"}, {"@daily", "0 0 * * *"},    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"},
};

static bool read_number(const char *text, int64_t *number)
{
    text += *text == '+';
    return isdigit((unsigned char)*text) && text_to_integer(text, number);
}

/* The value whose name the text starts with, or -1. */
static int value_named(const struct grammar *grammar, const char *text)
{
    int value = grammar->least;
    for (const char *name = grammar->names; *name; name += 3, value++) {
        if (strncasecmp(name, text, 3) == 0)
            return value;
    }
    return -1;
}

static orlop_status refuse_value(struct orlop_call *call, const struct grammar *grammar,
                                 const char *text)
{
    if (value_named(grammar, text) >= 0 && isalpha((unsigned char)text[3]))
        return orlop_fail(call, ORLOP_INVALID, "names have three letters; write %.3s", text);
    if (!*text)
        return orlop_fail(call, ORLOP_INVALID, "a range needs both ends, within %s",
                          grammar->allowed);
    if (strchr(text, '#') || text_ends(text, "L") || text_ends(text, "W") || *text == 'H')
        return orlop_fail(call, ORLOP_INVALID,
                          "L, W, H and # are not supported; use %s, or a calendar event such as "
                          "\"*-*~1 02:00\" (the last day of the month)",
                          grammar->allowed);
    return orlop_fail(call, ORLOP_INVALID, "\"%s\" is no value; use %s", text, grammar->allowed);
}

static orlop_status read_value(struct orlop_call *call, const struct grammar *grammar,
                               const char *text, int64_t *value)
{
    if (strlen(text) == 3 && (*value = value_named(grammar, text)) >= 0)
        return ORLOP_OK;
    if (!read_number(text, value))
        return refuse_value(call, grammar, text);
    if (grammar == &grammars[CRON_WEEKDAY] && *value == 7)
        return orlop_fail(call, ORLOP_INVALID, "Sunday is 0 or sun, not 7; days run from 0 to 6");
    if (*value < grammar->least || *value > grammar->most)
        return orlop_fail(call, ORLOP_INVALID, "%s is out of range; use %s", text,
                          grammar->allowed);
    return ORLOP_OK;
}

struct range {
    int64_t first;
    int64_t last;
};

/* "A-B" or "A". Before a step, "A" reaches to the field's end. */
static orlop_status read_range(struct orlop_call *call, const struct grammar *grammar, char *text,
                               bool stepped, struct range *range)
{
    const char *first = strsep(&text, "-");
    if (text && strchr(text, '-'))
        return orlop_fail(call, ORLOP_INVALID, "a range has one \"-\"; join ranges with commas");
    orlop_status status = read_value(call, grammar, first, &range->first);
    range->last = stepped ? grammar->most : range->first;
    if (status == ORLOP_OK && text)
        status = read_value(call, grammar, text, &range->last);
    if (status != ORLOP_OK || range->first <= range->last)
        return status;
    return orlop_fail(call, ORLOP_INVALID, "a range cannot wrap around; write %d-%d,%d-%d",
                      (int)range->first, grammar->most, grammar->least, (int)range->last);
}

static orlop_status read_item(struct orlop_call *call, const struct grammar *grammar, char *text,
                              struct cron_field *field)
{
    char *span = strsep(&text, "/");
    int64_t step = 1;
    if (text && (!read_number(text, &step) || step < 1))
        return orlop_fail(call, ORLOP_INVALID,
                          "the step after \"/\" must be one number, 1 or more");

    struct range range = {grammar->least, grammar->most};
    /* Kubernetes ignores the end of a range that starts with a star. */
    if ((*span == '*' || *span == '?') && (!span[1] || span[1] == '-')) {
        field->has_star = true;
        field->unrestricted |= step == 1;
    } else if (read_range(call, grammar, span, text, &range) != ORLOP_OK) {
        return ORLOP_INVALID;
    }
    for (int64_t value = range.first; value <= range.last; value += MIN(step, 64))
        field->values |= UINT64_C(1) << value;
    return ORLOP_OK;
}

static orlop_status read_field(struct orlop_call *call, const struct grammar *grammar,
                               const char *text, struct cron_field *field)
{
    char *items = orlop_format(call, "%s", text);
    if (!items)
        return ORLOP_TRANSIENT;
    for (char *item; (item = strsep(&items, ","));) {
        if (*item && read_item(call, grammar, item, field) != ORLOP_OK)
            return orlop_fail(call, ORLOP_INVALID, "the %s field \"%s\": %s", grammar->name, text,
                              call->host->error(call));
    }
    return ORLOP_OK;
}

static orlop_status refuse_count(struct orlop_call *call, const char *text, size_t count)
{
    text += strspn(text, BLANKS);
    const char *second = text + strcspn(text, BLANKS);
    if (count == CRON_FIELDS + 1)
        return orlop_fail(call, ORLOP_INVALID,
                          "found 6 fields, but cron has 5 (" FIELD_ORDER
                          "); if the first is seconds, write \"%s\", or use \"@every 30s\"",
                          second + strspn(second, BLANKS));
    return orlop_fail(call, ORLOP_INVALID,
                      "found %zu field%s, but cron has 5 (" FIELD_ORDER
                      "); \"30 2 * * *\" is every day at 02:30",
                      count, count == 1 ? "" : "s");
}

static orlop_status read_fields(struct orlop_call *call, const char *text,
                                struct cron_schedule *schedule)
{
    size_t count = count_words(text);
    if (count != CRON_FIELDS)
        return refuse_count(call, text, count);
    char *words = orlop_format(call, "%s", text);
    char *rest = NULL;
    orlop_status status = words ? ORLOP_OK : ORLOP_TRANSIENT;
    for (size_t i = 0; i < CRON_FIELDS && status == ORLOP_OK; i++) {
        const char *word = strtok_r(i == 0 ? words : NULL, BLANKS, &rest);
        status = read_field(call, &grammars[i], word, &schedule->fields[i]);
    }
    return status;
}

static const char *nearest_descriptor(const char *text)
{
    char word[16] = "";
    text += strspn(text, BLANKS);
    for (size_t i = 0; i < sizeof(word) - 1 && text[i] && !isspace((unsigned char)text[i]); i++)
        word[i] = (char)tolower((unsigned char)text[i]);
    struct nearest nearest = {.word = word};
    nearest_offer(&nearest, "@every");
    nearest_offer(&nearest, "@reboot");
    for (size_t i = 0; i < ARRAY_SIZE(descriptors); i++)
        nearest_offer(&nearest, descriptors[i].name);
    return nearest.distance <= 2 ? nearest.best : NULL;
}

static orlop_status read_descriptor(struct orlop_call *call, const char *text,
                                    struct cron_schedule *schedule)
{
    for (size_t i = 0; i < ARRAY_SIZE(descriptors); i++) {
        if (text_equal(text, descriptors[i].name))
            return read_fields(call, descriptors[i].fields, schedule);
    }
    int64_t duration = 0;
    if (text_starts(text, "@every ") && duration_parse(text + strlen("@every "), &duration)) {
        schedule->interval = MAX(duration / ORLOP_SECOND, 1);
        return ORLOP_OK;
    }
    const char *meant = nearest_descriptor(text);
    if (text_equal(meant, "@every"))
        return orlop_fail(call, ORLOP_INVALID,
                          "@every takes one duration in h, m and s, such as \"@every 1h30m\"; a "
                          "day is 24h");
    if (meant && !text_equal(meant, "@reboot"))
        return orlop_fail(call, ORLOP_INVALID, "unknown descriptor \"%s\"; write exactly \"%s\"",
                          text, meant);
    return orlop_fail(call, ORLOP_INVALID,
                      "\"%s\" is not supported; use @hourly, @daily, @weekly, @monthly, @yearly "
                      "or @every",
                      text);
}

static bool has_zone_prefix(const char *text)
{
    return text_starts(text, "TZ=") || text_starts(text, "CRON_TZ=");
}

orlop_status cron_parse(struct orlop_call *call, const char *expression,
                        struct cron_schedule *schedule)
{
    *schedule = (struct cron_schedule){0};
    if (has_zone_prefix(expression)) {
        const char *name = strchr(expression, '=') + 1;
        size_t length = strcspn(name, " ");
        if (!(schedule->zone = orlop_format(call, "%.*s", (int)length, name)))
            return ORLOP_TRANSIENT;
        expression = name + length + strspn(name + length, BLANKS);
    }
    if (expression[strspn(expression, BLANKS)] == '@')
        return read_descriptor(call, expression, schedule);
    return read_fields(call, expression, schedule);
}

/* Other words, and other descriptors, are left for other plugins. */
bool looks_like_cron(const char *expression)
{
    const char *text = expression + strspn(expression, BLANKS);
    if (!*text || looks_like_calendar_event(text))
        return false;
    if (*text == '@')
        return nearest_descriptor(text);
    return has_zone_prefix(text) || strchr("0123456789*?,+-", *text) ||
           (count_words(text) >= CRON_FIELDS && strchr(text, '*'));
}
