#include "support/cli/top.h"

#include "support/time/clock.h"

#include <sys/ioctl.h>
#include <time.h>

#define CLEAR_SCREEN "\033[H\033[J"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static bool terminal_takes_utf8(void)
{
    const char *locale = text_or(getenv("LC_ALL"), text_or(getenv("LC_CTYPE"), getenv("LANG")));
    return locale && (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
}

static void print_items(const struct invocation *call, const struct top_view *view, json_t *items,
                        bool fancy)
{
    AUTO_TABLE struct table table = {0};
    if (json_array_size(items) == 0) {
        fflush(stdout);
        fprintf(stderr, "%s%s.\n", view->nothing,
                call->namespace_name ? " in this namespace; -A shows all" : "");
        return;
    }
    view->tabulate(call, items, fancy, &table);
    table_print(&table);
}

/* Each frame restores the terminal's modes, so a signal may end the program between frames. */
static void draw_frame(const struct invocation *call, const struct top_view *view, json_t *items)
{
    struct winsize window = {0};
    size_t hidden = 0;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 3) {
        for (; json_array_size(items) > window.ws_row - 3U; hidden++)
            json_array_remove(items, json_array_size(items) - 1);
    }
    fputs(CLEAR_SCREEN WRAP_OFF, stdout);
    print_items(call, view, items, terminal_takes_utf8());
    if (hidden)
        say("and %zu more, which --once shows", hidden);
    fputs(WRAP_ON, stdout);
    fflush(stdout);
}

static int show_live(struct invocation *call, const struct top_view *view, int64_t interval)
{
    /* One write for each frame, so that it does not flicker. */
    static char frame[1 << 16];
    setvbuf(stdout, frame, _IOFBF, sizeof(frame));
    for (;;) {
        json_auto_t *items = view->fetch(call);
        if (!items)
            return EXIT_FAILURE;
        draw_frame(call, view, items);
        nanosleep(&(struct timespec){interval / ORLOP_SECOND, interval % ORLOP_SECOND}, NULL);
    }
}

int top_run(struct invocation *call, const struct top_view *view)
{
    const char *name = call->operand_count ? call->operands[0] : call->command->topic;
    struct nearest nearest = {.word = name};
    nearest_offer(&nearest, "volumes");
    nearest_offer(&nearest, "pods");
    if (!*name || !text_starts(call->command->topic, name))
        return usage_error(call, "top cannot show \"%s\"%s", name, suggestion(&nearest, "").text);

    const char *format = option_text(call, "output");
    const char *every = option_text(call, "interval");
    int64_t interval = ORLOP_SECOND;
    if (!format_is_among(call, "json"))
        return EXIT_USAGE;
    if (every && (!duration_parse(every, &interval) || interval < 100 * ORLOP_MILLISECOND))
        return usage_error(call, "\"%s\" is not an interval: write 100ms or more, such as 2s",
                           every);
    if (!format && !option_given(call, "once") && isatty(STDOUT_FILENO) &&
        !text_equal(getenv("TERM"), "dumb"))
        return show_live(call, view, interval);

    json_auto_t *items = view->fetch(call);
    if (!items)
        return EXIT_FAILURE;
    if (format) {
        json_auto_t *list = json_pack("{s:O}", "items", items);
        print_json(list);
    } else {
        print_items(call, view, items, isatty(STDOUT_FILENO) && terminal_takes_utf8());
    }
    return EXIT_SUCCESS;
}

const struct orlop_option top_options[] = {
    {"once", NULL, "print one table and end, as when piped"},
    {"interval", "DURATION", "the time between updates on a terminal; 1s by default"},
    OPTION_OUTPUT("json"),
    {0},
};
