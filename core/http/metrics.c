#include "http/metrics.h"

#include "plugin/call.h"

#include <ctype.h>
#include <math.h>

static void family_free(void *lines)
{
    buffer_clear(lines);
    free(lines);
}

void metrics_clear(struct orlop_metrics *metrics)
{
    map_clear(&metrics->families, family_free);
}

static bool is_name(const char *name)
{
    if (text_empty(name) || isdigit((unsigned char)*name))
        return false;
    while (isascii(*name) && (isalnum(*name) || *name == '_'))
        name++;
    return !*name;
}

static void append_escaped(struct buffer *lines, const char *text, bool quoted)
{
    AUTO_FREE char *clean = strdup(text_or(text, ""));
    if (clean)
        text_make_utf8(clean);
    for (const char *at = text_or(clean, ""); *at; at++) {
        if (*at == '\\' || *at == '\n' || (quoted && *at == '"'))
            buffer_append(lines, "\\", 1);
        buffer_append(lines, *at == '\n' ? "n" : at, 1);
    }
}

/* printf() would follow the locale of a program that embeds the agent. */
static void append_number(struct buffer *lines, double value)
{
    char text[40] = "NaN";
    if (isinf(value)) {
        snprintf(text, sizeof(text), "%cInf", value < 0 ? '-' : '+');
    } else if (!isnan(value)) {
        snprintf(text, sizeof(text), fabs(value) < 1e19 && value == floor(value) ? "%.0f" : "%.15g",
                 value);
        char *comma = strchr(text, ',');
        if (comma)
            *comma = '.';
    }
    buffer_append(lines, text, strlen(text));
}

static struct buffer *family_of(struct orlop_metrics *metrics, const struct orlop_metric *metric,
                                const char *type)
{
    bool valid = is_name(metric->name);
    for (const struct orlop_pair *label = metric->labels; label && label->key; label++)
        valid &= is_name(label->key);
    struct buffer *lines = valid ? map_get(&metrics->families, metric->name) : NULL;
    if (lines || !valid)
        return lines;
    lines = calloc(1, sizeof(*lines));
    if (!lines || !map_put(&metrics->families, metric->name, lines)) {
        free(lines);
        return NULL;
    }
    buffer_printf(lines, "# HELP %s ", metric->name);
    append_escaped(lines, metric->help, false);
    buffer_printf(lines, "\n# TYPE %s %s\n", metric->name, type);
    return lines;
}

/* `bound` is a bucket's upper bound, or NULL. */
static void append_series(struct buffer *lines, const struct orlop_metric *metric,
                          const char *suffix, const double *bound, double value)
{
    buffer_printf(lines, "%s%s", metric->name, suffix);
    char separator = '{';
    for (const struct orlop_pair *label = metric->labels; label && label->key; label++) {
        buffer_printf(lines, "%c%s=\"", separator, label->key);
        append_escaped(lines, label->value, true);
        buffer_append(lines, "\"", 1);
        separator = ',';
    }
    if (bound) {
        buffer_printf(lines, "%cle=\"", separator);
        append_number(lines, *bound);
        buffer_append(lines, "\"", 1);
    }
    buffer_printf(lines, "%s ", bound || separator == ',' ? "}" : "");
    append_number(lines, value);
    buffer_append(lines, "\n", 1);
}

void metrics_add(struct orlop_metrics *metrics, const struct orlop_metric *given)
{
    struct orlop_metric metric;
    sized_copy(&metric, sizeof(metric), given);
    struct buffer *lines =
        family_of(metrics, &metric, metric.type == ORLOP_METRIC_COUNTER ? "counter" : "gauge");
    if (lines)
        append_series(lines, &metric, "", NULL, metric.value);
}

void metrics_add_histogram(struct orlop_metrics *metrics, const struct orlop_metric *metric,
                           const struct histogram *histogram)
{
    struct buffer *lines = family_of(metrics, metric, "histogram");
    if (!lines)
        return;
    uint64_t below = 0;
    for (size_t i = 0; i < histogram->bucket_count; i++) {
        below += histogram->buckets[i];
        append_series(lines, metric, "_bucket", &histogram->bounds[i], (double)below);
    }
    append_series(lines, metric, "_bucket", &(double){INFINITY}, (double)histogram->count);
    append_series(lines, metric, "_sum", NULL, histogram->sum);
    append_series(lines, metric, "_count", NULL, (double)histogram->count);
}

char *metrics_print(const struct orlop_metrics *metrics)
{
    struct buffer text = {0};
    const struct buffer *lines = NULL;
    map_foreach (&metrics->families, lines) {
        buffer_append(&text, buffer_text(lines), lines->length);
        text.failed |= lines->failed;
    }
    return buffer_take(&text);
}
