#include "programs/orlop/listing.h"

#include "programs/orlop/columns.h"
#include "programs/orlop/details.h"
#include "support/cli/wait.h"
#include "support/time/clock.h"

#define FORMATS "json, yaml, wide or name"

const struct orlop_option listing_format_options[] = {
    OPTION_OUTPUT(FORMATS),
    OPTION_SELECTOR,
    OPTION_IGNORE_NOT_FOUND,
    {"watch", NULL, "go on to print each change", 'w'},
    {"no-headers", NULL, "leave out the line of titles"},
    {0},
};

struct listing {
    struct invocation *call;
    const char *format;
    struct view view;
    struct table table;
    bool titled;
    /* While watching: the version that was printed first, by uid. */
    json_t *printed;
};

static bool is_document(const char *format)
{
    return text_equal(format, "json") || text_equal(format, "yaml");
}

static void print_rows(struct listing *listing, json_t *objects)
{
    struct view *view = &listing->view;
    json_auto_t *details = text_equal(listing->format, "name")
                               ? NULL
                               : details_fetch(listing->call, view->kind, objects);
    columns_fit(view, objects, details);
    view->now = clock_wall();
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach (objects, index, object) {
        if (text_equal(listing->format, "name")) {
            say("%s", object_label(object).text);
            continue;
        }
        if (!listing->titled)
            columns_titles(&listing->table, view);
        listing->titled = true;
        columns_row(&listing->table, view, object, json_array_get(details, index));
    }
    table_print(&listing->table);
}

static struct listing listing_of(struct invocation *call, const struct orlop_kind *kind)
{
    const char *format = option_text(call, "output");
    struct view view = view_of(kind, text_equal(format, "wide"),
                               kind_is_namespaced(kind) && !call->namespace_name);
    return (struct listing){call, format, view, .titled = option_given(call, "no-headers")};
}

static json_t *fetch(struct invocation *call, const struct selection *selection)
{
    json_t *objects = selection_fetch(call, selection);
    if (text_equal(selection->kind->name, KIND_EVENT))
        events_sort(objects);
    return objects;
}

static bool print_change(void *context, const char *type, json_t *object)
{
    struct listing *listing = context;
    const char *printed = json_text_of(listing->printed, text_or(object_uid(object), ""));
    bool repeats = text_equal(type, "ADDED") && text_equal(printed, object_version(object));
    bool expired = text_equal(type, "DELETED") && object_is(object, KIND_EVENT);
    if (repeats || expired || !selector_passes(listing->call, object))
        return true;
    json_auto_t *one = json_pack("[O]", object);
    if (text_equal(listing->format, "yaml"))
        say("---");
    if (is_document(listing->format))
        print_document(listing->format, object);
    else
        print_rows(listing, one);
    return fflush(stdout) == 0;
}

static int watch(struct invocation *call, const struct selection *selection)
{
    json_auto_t *objects = fetch(call, selection);
    if (!objects)
        return EXIT_FAILURE;
    json_auto_t *printed = json_object();
    struct listing listing = listing_of(call, selection->kind);
    listing.printed = printed;
    /* A table starts from a list, so that its columns are wide enough for what exists. */
    if (!is_document(listing.format)) {
        print_rows(&listing, objects);
        fflush(stdout);
        size_t index = 0;
        json_t *object = NULL;
        json_array_foreach (objects, index, object)
            json_object_set(printed, object_uid(object),
                            json_at(object, "metadata.resourceVersion"));
    }
    int64_t deadline = option_given(call, "timeout") ? client_deadline(&call->client) : 0;
    watch_objects(&call->client, selection->kind->name, call->namespace_name, selection->names[0],
                  deadline, print_change, &listing);
    return EXIT_FAILURE;
}

static int print_once(struct invocation *call, const struct selection *selections, size_t count)
{
    const char *format = option_text(call, "output");
    json_auto_t *all = json_array();
    for (size_t i = 0; i < count; i++) {
        json_auto_t *objects = fetch(call, &selections[i]);
        if (!objects)
            return EXIT_FAILURE;
        struct listing listing = listing_of(call, selections[i].kind);
        bool is_table = !is_document(format) && !text_equal(format, "name");
        if (is_table && json_array_size(objects) > 0 && json_array_size(all) > 0)
            putchar('\n');
        if (!is_document(format))
            print_rows(&listing, objects);
        json_array_extend(all, objects);
    }

    if (json_array_size(all) == 0 && option_given(call, "ignore-not-found"))
        return EXIT_SUCCESS;
    json_auto_t *list =
        json_pack("{s:s, s:s, s:O}", "apiVersion", "v1", "kind", "List", "items", all);
    bool single = selections[0].names[0] && !selections[0].names[1];
    if (is_document(format))
        print_document(format, single ? json_array_get(all, 0) : list);
    else if (json_array_size(all) == 0 && !text_equal(format, "name"))
        fputs("No resources found.\n", stderr);
    return EXIT_SUCCESS;
}

int listing_print(struct invocation *call, const struct selection *selections, size_t count)
{
    if (!format_is_among(call, FORMATS) || !selector_is_valid(call))
        return EXIT_USAGE;
    if (!option_given(call, "watch"))
        return print_once(call, selections, count);
    if (count > 1 || (selections->names[0] && selections->names[1]))
        return usage_error(call, "--watch follows one kind, or one object");
    return watch(call, selections);
}
