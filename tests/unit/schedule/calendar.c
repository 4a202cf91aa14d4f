#include "asking.h"

#include "support/base/file.h"

#include <spawn.h>
#include <sys/wait.h>

#define ANALYZE "/usr/bin/systemd-analyze"
#define TIMES 5

/* What systemd says, in the form of ask_times() but with no cause. */
static struct answer ask_systemd(const char *expression, const char *zone, const char *after)
{
    int64_t time = 0;
    ck_assert(timestamp_parse(after, &time));
    AUTO_FREE char *base = text_format("--base-time=@%lld", (long long)(time / ORLOP_SECOND));
    AUTO_FREE char *iterations = text_format("--iterations=%d", TIMES);
    AUTO_FREE char *event = strdup(expression);
    AUTO_FREE char *variable = text_format("TZ=%s", zone);
    char *arguments[] = {(char[]){ANALYZE}, (char[]){"calendar"}, base, iterations, event, NULL};
    AUTO_FCLOSE FILE *output = tmpfile();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDERR_FILENO);
    pid_t child = 0;
    int status = 0;
    ck_assert(posix_spawn(&child, ANALYZE, &actions, NULL, arguments, (char *[]){variable, NULL}) ==
              0);
    posix_spawn_file_actions_destroy(&actions);
    waitpid(child, &status, 0);

    AUTO_BUFFER struct buffer times = {0};
    rewind(output);
    for (char line[256]; fgets(line, sizeof(line), output);) {
        char date[11];
        char clock[9];
        char abbreviation[8];
        const char *value = strstr(line, ": ");
        if (value && !strstr(line, "form:") &&
            sscanf(value, ": %*3s %10[0-9-] %8[0-9:] %7s", date, clock, abbreviation) == 3 &&
            text_equal(abbreviation, "UTC"))
            buffer_printf(&times, "%s%sT%sZ", times.length ? " " : "", date, clock);
    }
    struct answer answer;
    snprintf(answer.text, sizeof(answer.text), "%s",
             text_or(buffer_text(&times), status == 0 ? "never" : "invalid"));
    return answer;
}

static void compare(struct plugins *plugins, const char *expression, const char *zone,
                    const char *after)
{
    struct answer theirs = ask_systemd(expression, zone, after);
    struct answer ours = ask_times(plugins, expression, zone, after, TIMES, true);
    bool refused = *theirs.text > '9' && text_starts(ours.text, theirs.text);
    ck_assert_msg(refused || text_equal(ours.text, theirs.text),
                  "\"%s\" in %s after %s gives %s, but systemd %s", expression, zone, after,
                  ours.text, theirs.text);
}

START_TEST(every_form_agrees_with_systemd)
{
    static const char *const expressions[] = {"minutely",
                                              "hourly",
                                              "Daily",
                                              "weekly",
                                              "monthly",
                                              "quarterly",
                                              "semiannually",
                                              "semi-annually",
                                              "yearly",
                                              "annually",
                                              "daily UTC",
                                              "weekly Pacific/Auckland",
                                              "Mon",
                                              "sunday",
                                              "Sat,Thu,Mon..Wed,Sat..Sun",
                                              "Mon-Wed",
                                              "Wed, 17:48",
                                              "Wed *-1",
                                              "Wed..Wed,Wed *-1",
                                              "Mon,Sun 28-*-* 2,1:23",
                                              "Mon,Fri *-*-3,1,2 *:30:45",
                                              "Fri *-13",
                                              "*-*-7 0:0:0",
                                              "10-15",
                                              "12,14,13,12:20,10,30",
                                              "12..14:10,20,30",
                                              "mon,fri *-1/2-1,3 *:30:45",
                                              "03-05 08:05:40",
                                              "*:2/3",
                                              "*:*:*",
                                              "*:*",
                                              "*:*:0/20",
                                              "9..17/4:0",
                                              "0..25/10:0",
                                              "2028-02..04-05",
                                              "2027/5-01-01",
                                              "*-02-29",
                                              "*-02~03",
                                              "*-05~07/1",
                                              "Mon *-05~07/1",
                                              "*-*~1",
                                              "*-*~1..3",
                                              "*-*~9/4",
                                              "*-*~2..9/3",
                                              "*~1",
                                              "2199-12-31 23:59:59",
                                              "@1900000000",
                                              "  ",
                                              "*-02-30",
                                              "2003-03-05",
                                              "Sun..Mon",
                                              "Mon..",
                                              "Mon,Funday",
                                              "24:00",
                                              "0:60",
                                              "0:0:60",
                                              "*-13-1",
                                              "*-*-32",
                                              "*-*-0",
                                              "*-*~29",
                                              "*-*~3/5",
                                              "*:*/5",
                                              "*:0/0",
                                              "*:0/60",
                                              "5..3:00",
                                              "1:2:3:4",
                                              "1-2-3-4",
                                              "*~1-1",
                                              "2200-01-01",
                                              "1969-01-01",
                                              "12:00 Mars/Olympus",
                                              "daily 12:00",
                                              "12:00 Mon",
                                              "Mon 5",
                                              "1:",
                                              "*:1,,2"};
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, NULL, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(expressions); i++)
        compare(&plugins, expressions[i], i % 2 ? "UTC" : "Asia/Kathmandu", "2027-01-15T10:20:30Z");
}
END_TEST

START_TEST(changes_of_the_clocks_agree_with_systemd)
{
    static const char *const nights[][2] = {{"Europe/Berlin", "2027-03-27T23:30:00Z"},
                                            {"Europe/Berlin", "2027-10-30T23:30:00Z"},
                                            {"America/New_York", "2050-03-13T05:30:00Z"},
                                            {"America/New_York", "2050-11-06T04:30:00Z"}};
    static const char *const expressions[] = {"01:30", "02:00",  "02:30",
                                              "03:00", "hourly", "*:0/30"};
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, NULL, NULL);
    for (size_t night = 0; night < ARRAY_SIZE(nights); night++) {
        for (size_t i = 0; i < ARRAY_SIZE(expressions); i++)
            compare(&plugins, expressions[i], nights[night][0], nights[night][1]);
    }
}
END_TEST

START_TEST(once_mode_runs_a_skipped_time)
{
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, "plugins.calendar.dst", "once");
    struct answer spring =
        ask_times(&plugins, "02:30", "Europe/Berlin", "2027-03-27T12:00:00Z", 2, false);
    struct answer autumn =
        ask_times(&plugins, "*:30", "Europe/Berlin", "2027-10-31T00:00:00Z", 2, false);
    ck_assert_str_eq(spring.text, "2027-03-28T03:00:00+02:00 2027-03-29T02:30:00+02:00");
    ck_assert_str_eq(autumn.text, "2027-10-31T02:30:00+02:00 2027-10-31T02:30:00+01:00");
}
END_TEST

START_TEST(an_error_names_the_part_and_the_fix)
{
    static const char *const cases[][2] = {
        {"*:*/5", "the minute \"*/5\": a star stands alone; to repeat, write 0/5"},
        {"25:00", "the hour \"25\": it is out of range; use 0..23"},
        {"Fri..Mon", "cannot wrap around"},
        {"0:0:1.5", "whole seconds"},
        {"12:00 *-*-1", "\"*-*-1\" is out of place"}};
    AUTO_PLUGINS struct plugins plugins;
    plugins_load(&plugins, NULL, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct answer answer =
            ask_times(&plugins, cases[i][0], "UTC", "2027-01-15T10:20:30Z", 1, true);
        ck_assert_contains(answer.text, cases[i][1]);
    }
}
END_TEST

Suite *test_suite(void)
{
    if (access(ANALYZE, X_OK) != 0)
        test_skip("needs systemd-analyze");
    return test_suite_of(
        "calendar", (const TTest *const[]){
                        every_form_agrees_with_systemd, changes_of_the_clocks_agree_with_systemd,
                        once_mode_runs_a_skipped_time, an_error_names_the_part_and_the_fix, NULL});
}
