#include "service/notify/ledger.h"

#include "service/notify/message.h"
#include "support/base/text.h"
#include "support/testing.h"

#include <inttypes.h>

#define MINUTE INT64_C(60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define EPOCH INT64_C(1800000000)

static struct ledger ledger;
/* In seconds since the test began. */
static int64_t seconds;

static int64_t now(void)
{
    return (EPOCH + seconds) * ORLOP_SECOND;
}

static void begin(void)
{
    ledger_clear(&ledger);
    ledger = (struct ledger){5 * MINUTE * ORLOP_SECOND, HOUR * ORLOP_SECOND};
    seconds = 0;
}

static bool hear(struct orlop_event event)
{
    event.size = sizeof(event);
    event.kind = "Job";
    event.name = text_or(event.name, "a");
    event.uid = text_or(event.uid, "1");
    event.reason = text_or(event.reason, "Bad");
    event.message = text_or(event.message, "text");
    return ledger_hear(&ledger, &event, now());
}

#define WARN(...) hear((struct orlop_event){.flags = ORLOP_EVENT_WARNING, __VA_ARGS__})
#define END(...) hear((struct orlop_event){.reason = "Good", .ends = "Other,Bad", __VA_ARGS__})

/* Runs the clock, and returns the attempts meanwhile: "SECOND NAME STANDING COUNT," for each. */
static const char *attempts_until(int64_t until, bool delivered)
{
    static char text[1024];
    static const char *const words[] = {"open", "resolved", "gone"};
    AUTO_BUFFER struct buffer all = {0};
    int64_t due = 0;
    for (const struct warning *warning;
         (warning = ledger_next(&ledger, now(), &due)) && due / ORLOP_SECOND - EPOCH <= until;) {
        seconds = MAX(seconds, due / ORLOP_SECOND - EPOCH);
        struct ticket ticket = warning_ticket(warning);
        buffer_printf(&all, "%" PRId64 " %s %s %" PRId64 ",", seconds,
                      json_text_of(warning->object, "name"), words[ticket.standing], ticket.count);
        ledger_settle(&ledger, &ticket, delivered, now());
    }
    seconds = until;
    snprintf(text, sizeof(text), "%s", buffer_text(&all));
    return text;
}

#define SENT_UNTIL(until, expected) ck_assert_str_eq(attempts_until(until, true), expected)

static void restart(void)
{
    json_auto_t *saved = ledger_to_json(&ledger);
    ledger_clear(&ledger);
    ck_assert(ledger_from_json(&ledger, saved));
}

START_TEST(a_warning_and_its_end_are_sent_at_once)
{
    begin();
    WARN();
    SENT_UNTIL(DAY, "0 a open 1,");
    END();
    SENT_UNTIL(2 * DAY, "86400 a resolved 1,");
    SENT_UNTIL(3 * DAY, "");
    ck_assert_uint_eq(map_count(&ledger.warnings), 0);
}
END_TEST

START_TEST(only_what_names_a_warning_ends_it)
{
    begin();
    ck_assert(!END());
    ck_assert(!hear((struct orlop_event){.flags = ORLOP_EVENT_WARNING | ORLOP_EVENT_MINOR}));
    WARN();
    ck_assert(!hear((struct orlop_event){.reason = "Bad"}));
    ck_assert(!hear((struct orlop_event){.ends = "Ba,Badder,"}));
    ck_assert(!END(.name = "b"));
    ck_assert(!END(.uid = "2"));
    SENT_UNTIL(DAY, "0 a open 1,");
    ledger_note_gone(&ledger, map_first(&ledger.warnings), now());
    ck_assert(!END());
    SENT_UNTIL(DAY, "86400 a gone 1,");
}
END_TEST

START_TEST(repeats_are_grouped_ever_more)
{
    begin();
    AUTO_BUFFER struct buffer all = {0};
    for (int minute = 1; minute <= 90; minute++) {
        WARN();
        buffer_printf(&all, "%s", attempts_until(minute * MINUTE, true));
    }
    ck_assert_str_eq(all.text,
                     "0 a open 1,300 a open 5,900 a open 15,2100 a open 35,4500 a open 75,");
    SENT_UNTIL(9 * DAY, "9300 a open 90,");
    WARN();
    SENT_UNTIL(9 * DAY, "777600 a open 91,");
    WARN();
    SENT_UNTIL(10 * DAY, "777900 a open 92,");
}
END_TEST

START_TEST(one_that_comes_and_goes_ends_only_once_it_stays_away)
{
    begin();
    WARN();
    END();
    SENT_UNTIL(10, "0 a open 1,0 a resolved 1,");
    WARN();
    SENT_UNTIL(20, "10 a open 1,");
    END();
    SENT_UNTIL(30, "");
    WARN();
    END();
    SENT_UNTIL(DAY, "330 a resolved 2,");
    WARN();
    END();
    SENT_UNTIL(DAY, "86400 a open 1,86400 a resolved 1,");
}
END_TEST

START_TEST(a_relapse_calls_off_an_end_or_follows_it)
{
    begin();
    WARN();
    SENT_UNTIL(0, "0 a open 1,");
    END();
    ck_assert_str_eq(attempts_until(0, false), "0 a resolved 1,");
    WARN();
    SENT_UNTIL(HOUR, "300 a open 2,");

    END();
    struct ticket on_its_way = warning_ticket(map_first(&ledger.warnings));
    WARN();
    ledger_settle(&ledger, &on_its_way, true, now());
    SENT_UNTIL(DAY, "3600 a open 1,");
}
END_TEST

START_TEST(failures_are_retried_within_a_bound)
{
    begin();
    WARN();
    ck_assert_str_eq(attempts_until(8, false), "0 a open 1,1 a open 1,3 a open 1,7 a open 1,");
    /* A message that is refused holds back no other. */
    WARN(.name = "b");
    SENT_UNTIL(8, "8 b open 1,");
    ck_assert(strstr(attempts_until(HOUR, false), ",811 a open 1,1111 a open 1,"));
    ck_assert_uint_eq(ledger.dropped, 0);
    ck_assert_str_eq(attempts_until(DAY, false), "3811 a open 1,");
    ck_assert_uint_eq(ledger.dropped, 1);

    WARN(.name = "c");
    attempts_until(DAY + 100, false);
    ledger_hurry(&ledger);
    SENT_UNTIL(2 * DAY, "86500 c open 1,");
}
END_TEST

START_TEST(the_ledger_is_bounded_and_loses_what_is_over_first)
{
    begin();
    WARN(.name = "oldest");
    WARN();
    END();
    attempts_until(0, true);
    for (int i = 1; i < MOST_WARNINGS + 3; i++) {
        char name[16];
        snprintf(name, sizeof(name), "%d", i);
        WARN(.name = name);
        ck_assert_uint_eq(ledger.dropped, (uint64_t)MAX(i + 1 - MOST_WARNINGS, 0));
    }
    ck_assert_uint_eq(map_count(&ledger.warnings), MOST_WARNINGS);
    ck_assert(text_starts(attempts_until(0, true), "0 3 open 1,0 4 open 1,"));
}
END_TEST

START_TEST(a_restart_repeats_nothing_and_loses_nothing)
{
    begin();
    WARN();
    WARN(.name = "worse");
    WARN(.name = "over");
    attempts_until(HOUR, true);
    END(.name = "over");
    WARN(.name = "unsent");
    restart();
    WARN();
    WARN(.name = "worse", .message = "other text");
    SENT_UNTIL(DAY, "3600 worse open 2,3600 over resolved 1,3600 unsent open 1,");
    restart();
    END();
    SENT_UNTIL(DAY, "86400 a resolved 1,");

    json_auto_t *newer = json_parse("{\"version\": 2, \"warnings\": []}");
    json_auto_t *damaged = json_parse("{\"version\": 1, \"warnings\": [{\"object\": 1}]}");
    ck_assert(!ledger_from_json(&ledger, newer) && !ledger_from_json(&ledger, damaged));
}
END_TEST

START_TEST(a_clock_that_is_set_back_delays_nothing)
{
    begin();
    seconds = 400 * DAY;
    WARN();
    attempts_until(seconds, true);
    WARN();
    seconds = 0;
    SENT_UNTIL(HOUR, "300 a open 2,");
}
END_TEST

START_TEST(any_text_makes_a_valid_message)
{
    begin();
    char text[2 * MOST_MESSAGE_BYTES] = "<!here> &\xff \"";
    for (size_t at = strlen(text); at + 4 < sizeof(text); at += 3)
        memcpy(text + at, "\xe2\x82\xac", 4);
    WARN(.message = text);
    AUTO_FREE char *printed = message_about(&(struct voice){"n", true}, map_first(&ledger.warnings),
                                            STANDING_OPEN, now());
    json_auto_t *message = json_parse(printed);
    ck_assert_contains(json_text_of(message, "text"),
                       "Warning on n: Job a: Bad: &lt;!here&gt; &amp;? \"");
    ck_assert(text_starts(json_text_of(message, "message"), "<!here> &? \""));
    ck_assert(text_ends(json_text_of(message, "message"), "\xe2\x82\xac"));
    ck_assert_uint_le(strlen(json_text_of(message, "message")), MOST_MESSAGE_BYTES);
}
END_TEST

TEST_SUITE("notify", a_warning_and_its_end_are_sent_at_once, only_what_names_a_warning_ends_it,
           repeats_are_grouped_ever_more, one_that_comes_and_goes_ends_only_once_it_stays_away,
           a_relapse_calls_off_an_end_or_follows_it, failures_are_retried_within_a_bound,
           the_ledger_is_bounded_and_loses_what_is_over_first,
           a_restart_repeats_nothing_and_loses_nothing, a_clock_that_is_set_back_delays_nothing,
           any_text_makes_a_valid_message)
