#include "plugin/call.h"

#include "base/process.h"
#include "config/settings.h"
#include "support/kube/quantity.h"
#include "support/time/zone.h"

struct call_block {
    struct call_block *next;
    void *memory;
};

static struct call *call_of(const struct orlop_call *call)
{
    return CONTAINER_OF(call, struct call, public);
}

static const struct context *context_of(const struct orlop_context *context)
{
    return CONTAINER_OF(context, struct context, public);
}

void sized_copy(void *target, size_t target_size, const void *source)
{
    memset(target, 0, target_size);
    if (source)
        memcpy(target, source, MIN(target_size, *(const uint32_t *)source));
}

void *call_keep(struct call *call, void *memory)
{
    struct call_block *block = memory ? malloc(sizeof(*block)) : NULL;
    if (!block) {
        free(memory);
        error_set(&call->error, "out of memory");
        call->out_of_memory = true;
        return NULL;
    }
    *block = (struct call_block){call->blocks, memory};
    call->blocks = block;
    return memory;
}

void finding_add(json_t *findings, const char *source, int32_t severity, const char *what,
                 const char *advice)
{
    const char *word = severity >= ORLOP_FINDING_ERROR     ? "error"
                       : severity >= ORLOP_FINDING_WARNING ? "warning"
                                                           : "ok";
    json_array_append_new(findings, json_pack("{s:s, s:s, s:o, s:o}", "severity", word, "source",
                                              source, "what", json_from_text(what), "advice",
                                              json_from_text(advice)));
}

static ORLOP_PRINTF(3, 4) void host_log(const struct orlop_context *context, int32_t level,
                                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_vwrite(&context_of(context)->runtime->log, level, context->name, format, arguments);
    va_end(arguments);
}

static const char *host_setting_text(const struct orlop_context *context, const char *name)
{
    return json_text_of(context_of(context)->settings, name);
}

static int64_t host_setting_number(const struct orlop_context *context, const char *name)
{
    return settings_number(context_of(context)->declared, context_of(context)->settings, name);
}

static ORLOP_PRINTF(2, 3) void host_set_error(struct orlop_call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(&call_of(call)->error, format, arguments);
    va_end(arguments);
}

static const char *host_error(const struct orlop_call *call)
{
    return call_of(call)->error.text;
}

static void *host_allocate(struct orlop_call *call, size_t bytes)
{
    return call_keep(call_of(call), calloc(1, MAX(bytes, 1)));
}

static ORLOP_PRINTF(2, 3) char *host_format(struct orlop_call *call, const char *format, ...)
{
    int saved = errno;
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    text = call_keep(call_of(call), length < 0 ? NULL : text);
    errno = saved;
    return text;
}

static int32_t host_cancelled(const struct orlop_call *call)
{
    const struct call *own = call_of(call);
    return own->runtime->stopping || clock_monotonic() >= call->deadline ||
           (call->deadline == INT64_MAX && own->interrupted && *own->interrupted);
}

static const char *host_find_program(struct orlop_call *call, const char *name)
{
    char *path = process_find(name);
    return path ? call_keep(call_of(call), path) : NULL;
}

static orlop_status host_run(struct orlop_call *public, const struct orlop_program *given,
                             struct orlop_program_result *result)
{
    struct call *call = call_of(public);
    struct orlop_program program;
    sized_copy(&program, sizeof(program), given);
    if (!program.argv || !program.argv[0])
        return fail(&call->error, ORLOP_INVALID, "run needs a program, with its size and argv set");
    host_log(public->context, ORLOP_LOG_DEBUG, "running %s", program.argv[0]);

    struct process_result ended = {.exit_code = -1};
    const struct process_terms terms = {public->deadline, call->lock_fd,
                                        call->runtime->direct_children};
    orlop_status status = process_run(&program, &terms, &ended, &call->error);
    const char *output = ended.output ? call_keep(call, ended.output) : "";
    const char *errors = ended.errors ? call_keep(call, ended.errors) : "";
    if (!output || !errors)
        return ORLOP_UNCERTAIN;
    if (result) {
        result->exit_code = ended.exit_code;
        result->output = output;
        result->errors = errors;
    }
    return status;
}

static orlop_status host_parse_size(struct orlop_call *call, const char *text, uint64_t *bytes)
{
    struct size_problem problem;
    if (size_parse(text, bytes, &problem))
        return ORLOP_OK;
    return fail(&call_of(call)->error, ORLOP_INVALID, "%s", problem.text);
}

static void host_finding(struct orlop_call *call, int32_t severity, const char *what,
                         const char *advice)
{
    finding_add(call_of(call)->findings, call->context->name, severity, what, advice);
}

static orlop_status host_zone_offset(struct orlop_call *call, const char *name, int64_t time,
                                     int64_t *offset)
{
    AUTO_ZONE struct zone zone;
    orlop_status status = zone_load(call, name, &zone);
    int64_t seconds = time / ORLOP_SECOND - (time % ORLOP_SECOND < 0);
    if (status == ORLOP_OK)
        *offset = zone_period_at(&zone, seconds).offset * ORLOP_SECOND;
    return status;
}

static void host_progress(struct orlop_call *call, uint64_t done, uint64_t total)
{
    call_of(call)->percent = total ? (int)(100 * (double)MIN(done, total) / (double)total) : -1;
}

static const struct orlop_pair *host_secrets(struct orlop_call *public)
{
    struct call *call = call_of(public);
    return call->secrets ? call_keep(call, json_to_pairs(call->secrets)) : NULL;
}

static const struct orlop_host host = {
    .size = sizeof(host),
    .level = ORLOP_LEVEL,
    .log = host_log,
    .setting_text = host_setting_text,
    .setting_number = host_setting_number,
    .set_error = host_set_error,
    .error = host_error,
    .allocate = host_allocate,
    .format = host_format,
    .cancelled = host_cancelled,
    .find_program = host_find_program,
    .run = host_run,
    .parse_size = host_parse_size,
    .finding = host_finding,
    .zone_offset = host_zone_offset,
    .progress = host_progress,
    .secrets = host_secrets,
};

bool context_init(struct context *context, struct runtime *runtime, const char *name)
{
    *context = (struct context){.runtime = runtime,
                                .settings = json_object(),
                                .name = strdup(name),
                                .state_dir = text_format("%s/plugins/%s", runtime->state_dir, name),
                                .staging_dir = text_format("%s/volumes", runtime->state_dir)};
    context->public = (struct orlop_context){.size = sizeof(context->public),
                                             .host = &host,
                                             .name = context->name,
                                             .node_name = runtime->node_name,
                                             .driver_name = runtime->driver_name,
                                             .state_dir = context->state_dir,
                                             .staging_dir = context->staging_dir};
    return context->settings && context->name && context->state_dir && context->staging_dir;
}

void context_clear(struct context *context)
{
    json_decref(context->settings);
    free(context->name);
    free(context->state_dir);
    free(context->staging_dir);
}

void call_init(struct call *call, struct runtime *runtime)
{
    *call = (struct call){.public = {.size = sizeof(call->public), .host = &host},
                          .runtime = runtime,
                          .lock_fd = -1,
                          .percent = -1};
}

void call_clear(struct call *call)
{
    for (struct call_block *block = TAKE(call->blocks), *next; block; block = next) {
        next = block->next;
        free(block->memory);
        free(block);
    }
}

struct orlop_call *call_enter(struct call *call, const struct context *context)
{
    call->public.context = &context->public;
    call->public.deadline =
        call->unhurried ? INT64_MAX : clock_monotonic() + call->runtime->call_timeout;
    call->unhurried = false;
    call->percent = -1;
    call->error.text[0] = '\0';
    call->out_of_memory = false;
    return &call->public;
}

orlop_status call_leave(struct call *call, orlop_status status)
{
    if (status == ORLOP_OK)
        call->error.text[0] = '\0';
    else if (!call->error.text[0])
        error_set(&call->error, "%s failed (%s) and gave no cause", call->public.context->name,
                  status_name(status));
    if (call->out_of_memory && status != ORLOP_OK && status != ORLOP_UNCERTAIN)
        return ORLOP_TRANSIENT;
    return status_known(status);
}
