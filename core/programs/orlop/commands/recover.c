#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/cli/table.h"
#include "support/kube/quantity.h"

static void add_orphan(struct table *table, json_t *orphan, bool dry_run)
{
    table_row(table);
    table_cell(table, "%s", text_or(json_text_of(orphan, "volume"), ""));
    table_cell(table, "%s", text_or(json_text_of(orphan, "pool"), ""));
    table_cell(table, "%s",
               quantity_approximate((uint64_t)json_integer_at(orphan, "bytes", 0)).text);
    table_cell(table, "%s",
               object_key(json_text_of(orphan, "namespace"), json_text_of(orphan, "claim")).text);
    table_cell(table, "%s", text_or(json_text_of(orphan, "mountPath"), "<none>"));
    table_cell(
        table, "%s",
        text_or(json_text_of(orphan, "error"), dry_run ? "would be recovered" : "recovered"));
}

static bool settle(struct invocation *call, json_t *orphan)
{
    if (!json_text_of(orphan, "claim"))
        return true;
    json_auto_t *claim = client_get(&call->client, KIND_CLAIM, json_text_of(orphan, "namespace"),
                                    text_or(json_text_of(orphan, "claim"), ""));
    return claim && claim_settle(call, claim, NULL) == EXIT_SUCCESS;
}

/* The objects that services have brought back. Returns an exit status. */
static int print_others(json_t *others, bool dry_run)
{
    int status = EXIT_SUCCESS;
    size_t index = 0;
    json_t *other = NULL;
    json_array_foreach (others, index, other) {
        if (json_text_of(other, "error"))
            status = fail("%s: %s", object_label(other).text, json_text_of(other, "error"));
        else
            say("%s %s", object_label(other).text, dry_run ? "would be recovered" : "recovered");
    }
    return status;
}

static int print_objects(json_t *reply, const char *format)
{
    json_auto_t *list = json_pack("{s:s, s:s, s:O?}", "apiVersion", "v1", "kind", "List", "items",
                                  json_at(reply, "objects"));
    print_document(format, list);
    int status = EXIT_SUCCESS;
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (json_at(reply, "items"), index, item) {
        if (json_text_of(item, "error"))
            status = fail("%s: %s", json_text_of(item, "pool"), json_text_of(item, "error"));
    }
    return status;
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    const char *format = option_text(call, "output");
    if (!format_is_among(call, "yaml or json"))
        return EXIT_USAGE;
    bool dry_run = option_given(call, "dry-run") || format;
    json_auto_t *reply = client_call(&call->client, "POST", NULL, "/orlop/v1/recover%s",
                                     dry_run ? "?dryRun=All" : "");
    json_t *orphans = json_at(reply, "items");
    if (!reply)
        return EXIT_FAILURE;
    size_t index = 0;
    json_t *note = NULL;
    json_array_foreach (json_at(reply, "notes"), index, note)
        warning("%s", json_string_value(note));
    if (format)
        return print_objects(reply, format);
    json_t *others = json_at(reply, "others");
    if (json_array_size(orphans) == 0 && json_array_size(others) > 0)
        return print_others(others, dry_run);
    if (json_array_size(orphans) == 0) {
        say("There is nothing to recover: no storage is orphaned.");
        return EXIT_SUCCESS;
    }

    AUTO_TABLE struct table table = {0};
    table_row(&table);
    table_titles(&table, "VOLUME\tPOOL\tSIZE\tCLAIM\tMOUNT\tRESULT");
    json_t *orphan = NULL;
    json_array_foreach (orphans, index, orphan)
        add_orphan(&table, orphan, dry_run);
    table_print(&table);

    int status = print_others(others, dry_run);
    json_array_foreach (orphans, index, orphan) {
        if (!text_empty(json_text_of(orphan, "error")) || (!dry_run && !settle(call, orphan)))
            status = EXIT_FAILURE;
    }
    return status;
}

const struct orlop_command command_recover = {
    .size = sizeof(command_recover),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "recover",
    .group = GROUP_AGENT,
    .usage = "[--dry-run] [-o yaml|json]",
    .summary = "Bring back, as claims, the volumes in a pool that nothing accounts for",
    .example = "orlop recover --dry-run",
    .options =
        (const struct orlop_option[]){
            {"dry-run", NULL, "only show what it finds"},
            {"output", "FORMAT", "only print the objects that it would create, as yaml or json",
             'o'},
            {0},
        },
    .run = run,
};
