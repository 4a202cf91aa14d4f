#include "retention.h"

#include "support/time/civil.h"

#include <strings.h>
#include <time.h>

#define BLANKS " \t\r\n"

static const char *const rule_names[KEEP_RULES] = {"last",   "hourly",  "daily",
                                                   "weekly", "monthly", "yearly"};

static bool parse_rule(const char *text, struct retention *retention, unsigned *given,
                       struct buffer *problem)
{
    char name[16] = "";
    char digits[8] = "";
    int length = 0;
    int64_t count = 0;
    bool formed = sscanf(text, " %15[A-Za-z] = %7[0-9] %n", name, digits, &length) == 2 &&
                  !text[length] && text_to_integer(digits, &count);
    size_t rule = 0;
    while (rule < KEEP_RULES && strcasecmp(name, rule_names[rule]) != 0)
        rule++;
    if (!formed || rule == KEEP_RULES)
        buffer_printf(problem,
                      "\"%.40s\" is no rule: write them as hourly=24,daily=7, with last, hourly, "
                      "daily, weekly, monthly or yearly",
                      text);
    else if (*given & 1U << rule)
        buffer_printf(problem, "%s is given twice: keep one", rule_names[rule]);
    else
        retention->counts[rule] = (unsigned)count;
    bool taken = formed && rule < KEEP_RULES && !(*given & 1U << rule);
    *given |= 1U << rule;
    return taken;
}

bool retention_parse(const char *text, struct retention *retention, struct buffer *problem)
{
    *retention = (struct retention){0};
    AUTO_FREE char *copy = strdup(text);
    unsigned given = 0;
    for (char *rest = copy, *rule; (rule = strsep(&rest, ","));) {
        if (rule[strspn(rule, BLANKS)] && !parse_rule(rule, retention, &given, problem))
            return false;
    }
    unsigned total = 0;
    for (size_t rule = 0; rule < KEEP_RULES; rule++)
        total += retention->counts[rule];
    if (total < 1 || total > MOST_KEPT)
        buffer_printf(problem, "the rules must keep from 1 to %d snapshots in all, as in last=6",
                      MOST_KEPT);
    return total >= 1 && total <= MOST_KEPT;
}

bool pruning_keeps(struct pruning *pruning, int64_t time)
{
    const time_t seconds = time / ORLOP_SECOND;
    struct tm local = {0};
    localtime_r(&seconds, &local);
    int64_t day = floor_divide(seconds + local.tm_gmtoff, SECONDS_PER_DAY);
    const int64_t periods[KEEP_RULES] = {
        [KEEP_LAST] = (int64_t)pruning->seen,
        /* By when the hour began, since the clock shows one of them twice in autumn. */
        [KEEP_HOURLY] = seconds - (int64_t)local.tm_min * SECONDS_PER_MINUTE - local.tm_sec,
        [KEEP_DAILY] = day,
        /* Day 0 was a Thursday, and weeks start on Monday. */
        [KEEP_WEEKLY] = floor_divide(day + 3, 7),
        [KEEP_MONTHLY] = (int64_t)local.tm_year * 12 + local.tm_mon,
        [KEEP_YEARLY] = local.tm_year};
    bool is_newest = pruning->seen++ == 0;
    bool keeps = is_newest;
    for (size_t rule = 0; rule < KEEP_RULES; rule++) {
        if (pruning->left.counts[rule] > 0 &&
            (is_newest || periods[rule] != pruning->periods[rule])) {
            pruning->left.counts[rule]--;
            keeps = true;
        }
        pruning->periods[rule] = periods[rule];
    }
    return keeps;
}
