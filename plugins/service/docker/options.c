#include "options.h"

#include "support/kube/quantity.h"

#define DIGITS "0123456789"

/* Each reads a value, and returns NULL or what would be right. */
typedef const char *read_fn(const char *value, struct options *options);

static const char *read_size(const char *value, struct options *options)
{
    uint64_t bytes = 0;
    struct size_problem ignored;
    options->size = value;
    return size_parse(value, &bytes, &ignored) && bytes >= MIB ? NULL
                                                               : "a size such as 512Mi or 10Gi";
}

static const char *read_class(const char *value, struct options *options)
{
    options->class = value;
    return NULL;
}

static const char *read_snapshot(const char *value, struct options *options)
{
    options->from_snapshot = value;
    return NULL;
}

static const char *read_claim(const char *value, struct options *options)
{
    options->from_claim = value;
    return NULL;
}

static const char *read_protect(const char *value, struct options *options)
{
    if (text_equal(value, "off") || text_equal(value, "false"))
        return NULL;
    bool on = text_equal(value, "on") || text_equal(value, "true");
    return on && json_object_set_new(options->annotations, ANNOTATION_PROTECT,
                                     json_string("true")) == 0
               ? NULL
               : "on or off";
}

/* Returns what follows the number, or NULL. */
static const char *read_id(const char *text, uint32_t *id)
{
    size_t digits = strspn(text, DIGITS);
    unsigned long long number = strtoull(text, NULL, 10);
    *id = (uint32_t)number;
    return digits > 0 && number < UINT32_MAX ? text + digits : NULL;
}

/* No names: the host's users are not the container's. */
static const char *read_owner(const char *value, struct options *options)
{
    const char *rest = read_id(value, &options->root.owner);
    options->root.flags |= ORLOP_CONSUMER_SET_OWNER;
    if (text_starts(rest, ":")) {
        rest = read_id(rest + 1, &options->root.group);
        options->root.flags |= ORLOP_CONSUMER_SET_GROUP;
    }
    return text_equal(rest, "") ? NULL : "UID or UID:GID, in numbers";
}

/* The 0 is needed, since Compose sends an unquoted 0777 as 511. */
static const char *read_mode(const char *value, struct options *options)
{
    unsigned long mode = strtoul(value, NULL, 8);
    options->root.mode = (uint32_t)mode;
    options->root.flags |= ORLOP_CONSUMER_SET_MODE;
    return value[0] == '0' && !value[strspn(value, "01234567")] && mode <= 07777
               ? NULL
               : "octal with a leading 0, and in a Compose file in quotes, such as \"0750\"";
}

/* Podman passes on this option of its own. */
static const char *read_podman_timeout(const char *value, UNUSED struct options *options)
{
    uint32_t seconds = 0;
    return text_starts(value, "timeout=") &&
                   text_equal(read_id(value + strlen("timeout="), &seconds), "")
               ? NULL
               : "only timeout=SECONDS";
}

static const struct own_option {
    const char *name;
    read_fn *read;
} own_options[] = {
    {"size", read_size},        {"class", read_class},     {"from-snapshot", read_snapshot},
    {"from-claim", read_claim}, {"protect", read_protect}, {"owner", read_owner},
    {"mode", read_mode},
};

/* Left out are the host mount, the options that need another, and the mark. */
bool option_is_shared(const struct orlop_claim_option *option)
{
    return (option->flags & ORLOP_CLAIM_OPTION_CREATE) && option->annotation && !option->needs &&
           !text_equal(option->annotation, ANNOTATION_MOUNT_PATH) &&
           !text_equal(option->annotation, ANNOTATION_VISIBLE);
}

void options_list(const struct orlop_claim_option *const *declared, struct buffer *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(own_options); i++)
        buffer_printf(text, "%s%s", i > 0 ? ", " : "", own_options[i].name);
    for (; *declared; declared++) {
        if (option_is_shared(*declared))
            buffer_printf(text, ", %s", (*declared)->name);
    }
}

static bool read_option(const char *key, const char *value,
                        const struct orlop_claim_option *const *declared, struct options *options,
                        struct buffer *problem)
{
    struct nearest nearest = {.word = key};
    read_fn *read = text_equal(key, "o") ? read_podman_timeout : NULL;
    const char *annotation = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(own_options); i++) {
        nearest_offer(&nearest, own_options[i].name);
        if (text_equal(key, own_options[i].name))
            read = own_options[i].read;
    }
    for (; *declared; declared++) {
        if (!option_is_shared(*declared))
            continue;
        nearest_offer(&nearest, (*declared)->name);
        if (text_equal(key, (*declared)->name))
            annotation = (*declared)->annotation;
    }

    const char *wanted = read && !text_empty(value) ? read(value, options) : NULL;
    if (!read && !annotation && nearest.best)
        buffer_printf(problem, "there is no option \"%.80s\" (%s may be meant)", key, nearest.best);
    else if (!read && !annotation)
        buffer_printf(problem, "there is no option \"%.80s\"", key);
    else if (text_empty(value))
        buffer_printf(problem, "the option %s needs a value, as text", key);
    else if (wanted)
        buffer_printf(problem, "the option %s takes %s, not \"%.80s\"", key, wanted, value);
    else if (!read && json_object_set_new(options->annotations, annotation, json_string(value)))
        buffer_printf(problem, "out of memory");
    else
        return true;
    return false;
}

bool options_read(json_t *given, const struct orlop_claim_option *const *declared,
                  struct options *options, struct buffer *problem)
{
    *options = (struct options){.annotations = json_object()};
    if (given && !json_is_null(given) && !json_is_object(given)) {
        buffer_printf(problem, "Opts must be an object");
        return false;
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (given, key, value) {
        if (!read_option(key, json_string_value(value), declared, options, problem))
            return false;
    }
    if (options->from_snapshot && options->from_claim) {
        buffer_printf(problem, "give only one of from-snapshot and from-claim");
        return false;
    }
    return true;
}

void options_clear(struct options *options)
{
    json_decref(TAKE(options->annotations));
}
