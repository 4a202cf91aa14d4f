#include "parse.h"

#include "support/base/text.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#define FORM "[WEEKDAY] [YEAR-MONTH-DAY] [HOUR:MINUTE[:SECOND]] [ZONE]"
#define EVERY_WEEKDAY 0x7f

struct grammar {
    const char *name;
    int least;
    int most;
    /* What the set's first bit stands for. */
    int origin;
    /* A repetition counts down, towards the end of the month. */
    bool backwards;
};

static const struct grammar years = {"year", CALENDAR_FIRST_YEAR, CALENDAR_LAST_YEAR,
                                     CALENDAR_FIRST_YEAR};
static const struct grammar months = {"month", 1, 12};
static const struct grammar days = {"day", 1, 31};
static const struct grammar days_from_end = {"day", 1, 28, .backwards = true};
static const struct grammar hours = {"hour", 0, 23};
static const struct grammar minutes = {"minute", 0, 59};
static const struct grammar seconds = {"second", 0, 59};

static const struct {
    const char *name;
    const char *event;
} shorthands[] = {
    {"minutely", "*:*"},       {"hourly", "*:0"},          {"daily", "0:0"},
    {"weekly", "Mon"},         {"monthly", "*-1"},         {"quarterly", "1/3-1"},
    {"semiannually", "1,7-1"}, {"semi-annually", "1,7-1"}, {"biannually", "1,7-1"},
    {"bi-annually", "1,7-1"},  {"yearly", "1-1"},          {"annually", "1-1"},
    {"anually", "1-1"},
};

static void set_add(struct calendar_set *set, int value)
{
    set->words[value / 64] |= UINT64_C(1) << value % 64;
}

static bool read_number(const char **cursor, int *number)
{
    if (!isdigit((unsigned char)**cursor))
        return false;
    for (*number = 0; isdigit((unsigned char)**cursor); (*cursor)++)
        *number = MIN(*number * 10 + (**cursor - '0'), 1000000);
    return true;
}

static bool read_value(const char **cursor, const struct grammar *grammar, int *value)
{
    if (!read_number(cursor, value))
        return false;
    if (grammar == &years && *value < 100)
        *value += *value < 70 ? 2000 : 1900;
    return true;
}

static bool read_mark(const char **cursor, const char *mark)
{
    bool found = text_starts(*cursor, mark);
    *cursor += found ? strlen(mark) : 0;
    return found;
}

/* "A", "A..B", "A/STEP" or "A..B/STEP". */
static orlop_status read_item(struct orlop_call *call, const struct grammar *grammar,
                              const char *text, struct calendar_set *set)
{
    int first = 0;
    int last = 0;
    int step = 1;
    if (*text == '*')
        return orlop_fail(call, ORLOP_INVALID, "a star stands alone; to repeat, write %d%s",
                          grammar->least, text[1] == '/' ? text + 1 : "/2");
    bool sound = read_value(&text, grammar, &first);
    bool ranged = read_mark(&text, "..");
    sound = sound && (!ranged || read_value(&text, grammar, &last));
    bool stepped = read_mark(&text, "/");
    sound = sound && (!stepped || (read_number(&text, &step) && step > 0));
    if (sound && *text == '.' && grammar == &seconds)
        return orlop_fail(call, ORLOP_INVALID, "jobs start on whole seconds; drop the fraction");
    if (!sound || *text)
        return orlop_fail(call, ORLOP_INVALID, "write numbers as in 5, 1,15, 9..17 or 1/10");

    if (ranged && last < first)
        return orlop_fail(call, ORLOP_INVALID, "a range cannot wrap around; write two");
    if (ranged)
        last -= (last - first) % step;
    if (first < grammar->least || MAX(first, last) > grammar->most)
        return orlop_fail(call, ORLOP_INVALID, "it is out of range; use %d..%d", grammar->least,
                          grammar->most);
    if (!ranged && stepped) {
        int room = grammar->backwards ? first - grammar->least : grammar->most - first;
        if (step > room)
            return orlop_fail(call, ORLOP_INVALID, "the step is too long ever to repeat");
        last = grammar->backwards ? first : grammar->most;
        first -= grammar->backwards ? room - room % step : 0;
    }
    for (int value = first; value <= MAX(first, last); value += step)
        set_add(set, value - grammar->origin);
    return ORLOP_OK;
}

static orlop_status read_set(struct orlop_call *call, const struct grammar *grammar,
                             const char *text, struct calendar_set *set)
{
    if (text_equal(text, "*")) {
        memset(set, 0xff, sizeof(*set));
        return ORLOP_OK;
    }
    char *items = orlop_format(call, "%s", text);
    if (!items)
        return ORLOP_TRANSIENT;
    for (const char *item; (item = strsep(&items, ","));) {
        if (read_item(call, grammar, item, set) != ORLOP_OK)
            return orlop_fail(call, ORLOP_INVALID, "the %s \"%s\": %s", grammar->name, text,
                              call->host->error(call));
    }
    return ORLOP_OK;
}

/* Cuts the text in place. Returns how many parts there are, or 4 for more than three. */
static size_t split(char *text, const char *separators, const char *parts[3])
{
    size_t count = 0;
    while (text && count < 3)
        parts[count++] = strsep(&text, separators);
    return text ? 4 : count;
}

static orlop_status read_date(struct orlop_call *call, const char *text,
                              struct calendar_event *event)
{
    char *copy = orlop_format(call, "%s", text);
    if (!copy)
        return ORLOP_TRANSIENT;
    const char *tilde = strchr(text, '~');
    const char *parts[3] = {0};
    size_t count = split(copy, "-~", parts);
    if (count < 2 || count > 3 || (tilde && strpbrk(tilde + 1, "-~")))
        return orlop_fail(call, ORLOP_INVALID,
                          "the date \"%s\": write YEAR-MONTH-DAY or MONTH-DAY, as in *-*-1", text);
    event->days_from_end = tilde;
    orlop_status status = read_set(call, &years, count == 3 ? parts[0] : "*", &event->years);
    if (status == ORLOP_OK)
        status = read_set(call, &months, parts[count - 2], &event->months);
    if (status == ORLOP_OK)
        status = read_set(call, tilde ? &days_from_end : &days, parts[count - 1], &event->days);
    return status;
}

static orlop_status read_time(struct orlop_call *call, const char *text,
                              struct calendar_event *event)
{
    char *copy = orlop_format(call, "%s", text);
    if (!copy)
        return ORLOP_TRANSIENT;
    const char *parts[3] = {"", "", "0"};
    if (split(copy, ":", parts) > 3)
        return orlop_fail(call, ORLOP_INVALID,
                          "the time \"%s\": write HOUR:MINUTE or HOUR:MINUTE:SECOND", text);
    orlop_status status = read_set(call, &hours, parts[0], &event->hours);
    if (status == ORLOP_OK)
        status = read_set(call, &minutes, parts[1], &event->minutes);
    if (status == ORLOP_OK)
        status = read_set(call, &seconds, parts[2], &event->seconds);
    return status;
}

/* Here the week starts on Monday, which is 0. Returns -1 if no day is named. */
static int read_weekday(const char **cursor)
{
    static const char *const names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday"};
    size_t length = 0;
    while (isalpha((unsigned char)(*cursor)[length]))
        length++;
    for (int day = 0; day < 7; day++) {
        if ((length == 3 || length == strlen(names[day])) &&
            strncasecmp(*cursor, names[day], length) == 0) {
            *cursor += length;
            return day;
        }
    }
    return -1;
}

static orlop_status read_weekdays(struct orlop_call *call, const char *text, uint64_t *weekdays)
{
    *weekdays = 0;
    for (const char *cursor = text; *cursor;) {
        int first = read_weekday(&cursor);
        bool ranged = read_mark(&cursor, "..") || read_mark(&cursor, "-");
        int last = ranged ? read_weekday(&cursor) : first;
        if (first < 0 || last < 0 || (*cursor && !read_mark(&cursor, ",")))
            return orlop_fail(call, ORLOP_INVALID,
                              "the weekday \"%s\": write days as in Mon, Sat,Sun or Mon..Fri",
                              text);
        if (last < first)
            return orlop_fail(call, ORLOP_INVALID,
                              "the weekday \"%s\": a range runs from Mon to Sun and cannot wrap "
                              "around; write two",
                              text);
        for (int day = first; day <= last; day++)
            *weekdays |= UINT64_C(1) << (day + 1) % 7;
    }
    return ORLOP_OK;
}

/* "@SECONDS" is one instant, which is written out here. NULL if the text is no such thing. */
static const char *spell_instant(struct orlop_call *call, const char *text)
{
    int64_t number = 0;
    if (*text != '@' || !text_to_integer(text + 1, &number))
        return NULL;
    time_t time = (time_t)number;
    struct tm fields;
    char spelled[64];
    if (!gmtime_r(&time, &fields) || !strftime(spelled, sizeof(spelled), "%F %T UTC", &fields))
        return NULL;
    return orlop_format(call, "%s", spelled);
}

/* A copy in which a shorthand is written out. */
static char *expand(struct orlop_call *call, const char *text)
{
    text += strspn(text, BLANKS);
    text = text_or(spell_instant(call, text), text);
    size_t length = strcspn(text, BLANKS);
    for (size_t i = 0; i < ARRAY_SIZE(shorthands); i++) {
        /* Only a zone may follow a shorthand. */
        const char *next = text + length + strspn(text + length, BLANKS);
        if (strlen(shorthands[i].name) == length &&
            strncasecmp(text, shorthands[i].name, length) == 0 &&
            (!*next || isalpha((unsigned char)*next)))
            return orlop_format(call, "%s %s", shorthands[i].event, next);
    }
    return orlop_format(call, "%s", text);
}

static bool starts_with_letter(const char *word)
{
    return word && isalpha((unsigned char)*word);
}

orlop_status calendar_parse(struct orlop_call *call, const char *expression,
                            struct calendar_event *event)
{
    *event = (struct calendar_event){.weekdays = EVERY_WEEKDAY};
    char *words = expand(call, expression);
    if (!words)
        return ORLOP_TRANSIENT;
    char *rest = NULL;
    const char *word = strtok_r(words, BLANKS, &rest);
    const char *date = "*-*-*";
    const char *time = "0:0";
    if (starts_with_letter(word)) {
        if (read_weekdays(call, word, &event->weekdays) != ORLOP_OK)
            return ORLOP_INVALID;
        word = strtok_r(NULL, BLANKS, &rest);
    }
    if (word && !starts_with_letter(word) && !strchr(word, ':')) {
        date = word;
        word = strtok_r(NULL, BLANKS, &rest);
    }
    if (word && !starts_with_letter(word) && strchr(word, ':')) {
        time = word;
        word = strtok_r(NULL, BLANKS, &rest);
    }
    if (starts_with_letter(word)) {
        event->zone = strcasecmp(word, "UTC") == 0 ? "UTC" : word;
        word = strtok_r(NULL, BLANKS, &rest);
    }
    if (word)
        return orlop_fail(call, ORLOP_INVALID, "\"%s\" is out of place; the form is " FORM, word);
    orlop_status status = read_date(call, date, event);
    return status == ORLOP_OK ? read_time(call, time, event) : status;
}
