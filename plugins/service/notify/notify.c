/* Tells a webhook or a program of this agent's warnings, and of their ends. */
#include "notify.h"

#include "protocol.h"
#include "support/base/helper.h"
#include "support/time/clock.h"
#include "url_file.h"

#include <inttypes.h>

#define DAY (86400 * ORLOP_SECOND)
/* The wall clock may be set meanwhile. */
#define LONGEST_WAIT (60 * ORLOP_SECOND)

static const struct orlop_setting settings[] = {
    /* Hidden, in case it is given the URL itself. */
    {"url_file", ORLOP_SETTING_PATH, ORLOP_SETTING_SECRET, NULL,
     "a file that holds the webhook's URL, and that only root can read"},
    {"program", ORLOP_SETTING_PATH, 0, NULL,
     "instead of a webhook: a program that reads each message from standard input"},
    {"arguments", ORLOP_SETTING_TEXT, 0, NULL, "the program's arguments, split at spaces"},
    {"timeout", ORLOP_SETTING_DURATION, 0, "10s", "how long the receiver has for one message"},
    {"retry_for", ORLOP_SETTING_DURATION, 0, "24h", "how long a message is tried again"},
    {"group_interval", ORLOP_SETTING_DURATION, 0, "5m",
     "how long a warning's repeats are collected at first"},
    {0},
};

void notify_wake(struct notify *notify)
{
    notify->api->timer_set(notify->turn, 0);
}

void notify_note_outcome(struct notify *notify, const char *problem)
{
    if (problem && !text_equal(problem, notify->problem))
        orlop_log(notify->context, ORLOP_LOG_WARNING, "cannot notify: %s", problem);
    else if (!problem && notify->problem)
        orlop_log(notify->context, ORLOP_LOG_INFO, "the receiver takes messages again");
    text_replace(&notify->problem, problem);
    notify_wake(notify);
}

static void on_delivered(void *data, const char *problem)
{
    struct notify *notify = data;
    if (notify->is_closed)
        return;
    struct ledger *ledger = &notify->ledger;
    ledger_settle(ledger, &notify->ticket, !problem, clock_wall());
    notify->sent += !problem;
    notify->failures += problem != NULL;
    notify->rest_until = problem ? clock_monotonic() + ORLOP_SECOND : 0;
    notify_note_outcome(notify, problem);
}

static void log_drops(struct notify *notify)
{
    uint64_t count = notify->ledger.dropped - notify->logged_drops;
    notify->logged_drops += count;
    if (count)
        orlop_log(notify->context, ORLOP_LOG_WARNING,
                  "dropped %" PRIu64 " message%s: retry_for has passed, or %d warnings are open",
                  count, count == 1 ? "" : "s", MOST_WARNINGS);
}

static void take_turn(void *data)
{
    struct notify *notify = data;
    log_drops(notify);
    state_save(notify);
    deletions_watch(notify);
    int64_t now = clock_wall();
    int64_t due = NEVER;
    const struct warning *warning = ledger_next(&notify->ledger, now, &due);
    if (!warning || notify->delivery.message)
        return;
    int64_t wait = MAX(due - now, notify->rest_until - clock_monotonic());
    if (wait > 0) {
        notify->api->timer_set(notify->turn, MIN(wait, LONGEST_WAIT));
        return;
    }
    notify->ticket = warning_ticket(warning);
    delivery_start(&notify->delivery,
                   message_about(&notify->voice, warning, notify->ticket.standing, now));
}

static void on_event(void *data, const struct orlop_event *event)
{
    struct notify *notify = data;
    if (ledger_hear(&notify->ledger, event, clock_wall()))
        notify_wake(notify);
}

static orlop_status notify_open(void *instance, struct orlop_call *call,
                                const struct orlop_client *client)
{
    struct notify *notify = instance;
    const struct orlop_api *api = client->api;
    notify->client = notify->delivery.client = client;
    notify->api = api;
    notify->turn = api->timer_new(client, take_turn, notify);
    if (!notify->turn || state_open(notify) != ORLOP_OK || deletions_open(notify) != ORLOP_OK ||
        api->event_watch(client, on_event, notify) != ORLOP_OK)
        return orlop_fail(call, ORLOP_FINAL, "%s", api->error(client));
    notify_wake(notify);
    return report_open(notify, call);
}

static void notify_close(void *instance)
{
    struct notify *notify = instance;
    notify->is_closed = true;
    delivery_cancel(&notify->delivery);
    delivery_cancel(&notify->test);
}

static void notify_stop(void *instance)
{
    struct notify *notify = instance;
    if (notify->is_closed)
        state_save_last(notify);
}

static void notify_destroy(void *instance)
{
    struct notify *notify = instance;
    for (size_t i = 0; i < ARRAY_SIZE(notify->arguments); i++)
        free(notify->arguments[i]);
    ledger_clear(&notify->ledger);
    free(notify->problem);
    free(notify);
}

static orlop_status build_command_line(struct notify *notify, struct orlop_call *call)
{
    const char *program = call->host->setting_text(call->context, "program");
    const char *words = text_or(call->host->setting_text(call->context, "arguments"), "");
    if (!program == !notify->url_file)
        return orlop_fail(call, ORLOP_INVALID,
                          "set either url_file or program; for both, add a second instance");
    if (*words && !program)
        return orlop_fail(call, ORLOP_INVALID, "arguments are for a program, not for a webhook");
    char **arguments = notify->arguments;
    bool whole = (arguments[0] = helper_find(SENDER_PROGRAM)) &&
                 (arguments[1] = strdup(program ? "run" : "post")) &&
                 (arguments[2] = strdup(program ? program : notify->url_file));
    for (size_t count = 0; whole && *(words += strspn(words, " ")); count++) {
        if (count == MOST_ARGUMENTS)
            return orlop_fail(call, ORLOP_INVALID, "give %d arguments at most", MOST_ARGUMENTS);
        size_t length = strcspn(words, " ");
        arguments[3 + count] = strndup(words, length);
        whole = arguments[3 + count];
        words += length;
    }
    return whole ? ORLOP_OK : orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
}

static orlop_status read_duration(struct orlop_call *call, const char *name, int64_t *duration)
{
    *duration = call->host->setting_number(call->context, name);
    return *duration > 0 && *duration <= 30 * DAY
               ? ORLOP_OK
               : orlop_fail(call, ORLOP_INVALID, "%s must be above 0, and 720h at most", name);
}

static orlop_status notify_create(struct orlop_call *call, void **instance)
{
    struct notify *notify = calloc(1, sizeof(*notify));
    if (!notify)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    notify->context = call->context;
    notify->url_file = call->host->setting_text(call->context, "url_file");
    notify->voice = (struct voice){call->context->node_name, .escapes = notify->url_file};
    notify->delivery =
        (struct delivery){.arguments = notify->arguments, .done = on_delivered, .data = notify};
    orlop_status status = build_command_line(notify, call);
    if (status == ORLOP_OK)
        status = read_duration(call, "timeout", &notify->delivery.timeout);
    if (status == ORLOP_OK)
        status = read_duration(call, "retry_for", &notify->ledger.retry_for);
    if (status == ORLOP_OK)
        status = read_duration(call, "group_interval", &notify->ledger.group_interval);
    if (status == ORLOP_OK)
        *instance = notify;
    else
        notify_destroy(notify);
    return status;
}

/* Finds a mistake before the first warning does. It is no reason to keep the agent from starting.
 */
static void notify_doctor(void *instance, struct orlop_call *call)
{
    const struct notify *notify = instance;
    AUTO_BUFFER struct buffer problem = {0};
    if (notify->url_file)
        free(url_file_read(notify->url_file, &problem));
    else if (access(notify->arguments[2], X_OK) < 0)
        buffer_printf(&problem, "cannot run %s: %m", notify->arguments[2]);
    if (problem.length)
        call->host->finding(call, ORLOP_FINDING_ERROR, problem.text,
                            "nobody is told of warnings until that is mended");
}

static const struct orlop_service_ops service_ops = {
    .size = sizeof(service_ops),
    .open = notify_open,
    .close = notify_close,
    .commands = (const struct orlop_command *const[]){&command_notify, NULL},
};

ORLOP_PLUGIN(.name = "notify",
             .summary = "tells a webhook or a program of warnings, and of their ends",
             .version = ORLOP_VERSION, .oldest_level = 2, .threads = ORLOP_THREADS_CONCURRENT,
             .settings = settings, .create = notify_create, .stop = notify_stop,
             .destroy = notify_destroy, .doctor = notify_doctor, .service = &service_ops);
