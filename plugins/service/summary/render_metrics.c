/* Prometheus text under the kubelet's names. Each reading carries its own time. */
#include "model.h"

#include <inttypes.h>

enum level {
    LEVEL_NODE,
    LEVEL_POD,
    LEVEL_CONTAINER
};

static const char *const level_names[] = {"node", "pod", "container"};

static const struct family {
    const char *suffix;
    const char *type;
    const char *help;
    enum figure figure;
    bool containers_only;
} families[] = {
    {"cpu_usage_seconds_total", "counter", "CPU time used, in core-seconds", FIGURE_CPU_USAGE},
    {"memory_working_set_bytes", "gauge", "Memory in the working set", FIGURE_WORKING_SET},
    {"start_time_seconds", "gauge", "When it was created, in Unix time", FIGURE_START_TIME, true},
    {"swap_limit_bytes", "gauge", "Swap that may be used", FIGURE_SWAP_AVAILABLE, true},
    {"swap_usage_bytes", "gauge", "Swap in use", FIGURE_SWAP_USAGE},
};

/* The family that is being written. */
struct section {
    struct buffer *out;
    enum level level;
    const struct family *family;
    bool begun;
};

static void put_label(struct buffer *out, const char *before, const char *value)
{
    buffer_printf(out, "%s=\"", before);
    while (*value) {
        size_t plain = strcspn(value, "\"\\\n");
        buffer_append(out, value, plain);
        value += plain;
        if (*value) {
            buffer_printf(out, "\\%c", *value == '\n' ? 'n' : *value);
            value++;
        }
    }
    buffer_append(out, "\"", 1);
}

static void put_value(struct buffer *out, enum figure figure, const struct figures *figures)
{
    uint64_t value = figures->value[figure];
    if (figure == FIGURE_SWAP_AVAILABLE)
        value += figures->value[FIGURE_SWAP_USAGE];
    if (figure == FIGURE_CPU_USAGE || figure == FIGURE_START_TIME)
        buffer_printf(out, " %" PRIu64 ".%09" PRIu64, value / ORLOP_SECOND, value % ORLOP_SECOND);
    else
        buffer_printf(out, " %" PRIu64, value);
    enum figure time = figure == FIGURE_CPU_USAGE ? FIGURE_CPU_TIME : FIGURE_MEMORY_TIME;
    if (figure != FIGURE_START_TIME)
        buffer_printf(out, " %" PRIu64, figures->value[time] / ORLOP_MILLISECOND);
    buffer_append(out, "\n", 1);
}

static void put_series(struct section *section, const struct record *sandbox, const char *container,
                       const struct figures *figures)
{
    const struct family *family = section->family;
    const char *level = level_names[section->level];
    struct buffer *out = section->out;
    if (!figures_have(figures, family->figure))
        return;
    if (!section->begun) {
        buffer_printf(out, "# HELP %s_%s %s.\n", level, family->suffix, family->help);
        buffer_printf(out, "# TYPE %s_%s %s\n", level, family->suffix, family->type);
        section->begun = true;
    }
    buffer_printf(out, "%s_%s", level, family->suffix);
    if (container)
        put_label(out, "{container", container);
    if (sandbox) {
        put_label(out, container ? ",namespace" : "{namespace", sandbox->namespace_name);
        put_label(out, ",pod", sandbox->name);
        buffer_append(out, "}", 1);
    }
    put_value(out, family->figure, figures);
}

static void put_pod(struct section *section, const struct pod_summary *pod)
{
    if (section->level == LEVEL_POD) {
        put_series(section, pod->sandbox, NULL, &pod->usage);
        return;
    }
    for (size_t i = 0; i < pod->container_count; i++) {
        const struct container_summary *container = &pod->containers[i];
        bool is_start = section->family->figure == FIGURE_START_TIME;
        put_series(section, pod->sandbox, container->record->name,
                   is_start ? &container->record->figures : container->usage);
    }
}

static void put_section(struct section *section, const struct model *model)
{
    if (section->level == LEVEL_NODE) {
        put_series(section, NULL, NULL, model->usage);
        return;
    }
    const struct record *previous = NULL;
    for (size_t i = 0; i < model->pod_count; i++) {
        /* A pod that is still ending would have the same labels as the one that replaces it. */
        const struct record *sandbox = model->pods[i].sandbox;
        if (!previous || !text_equal(previous->name, sandbox->name) ||
            !text_equal(previous->namespace_name, sandbox->namespace_name))
            put_pod(section, &model->pods[i]);
        previous = sandbox;
    }
}

void render_metrics(struct buffer *out, const struct model *model, bool scrape_failed)
{
    for (enum level level = LEVEL_NODE; level <= LEVEL_CONTAINER; level++) {
        for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
            if (level == LEVEL_CONTAINER || !families[i].containers_only)
                put_section(&(struct section){out, level, &families[i]}, model);
        }
    }
    buffer_printf(out,
                  "# HELP resource_scrape_error 1 if a source failed or is late, and otherwise 0.\n"
                  "# TYPE resource_scrape_error gauge\n"
                  "resource_scrape_error %d\n",
                  scrape_failed);
}
