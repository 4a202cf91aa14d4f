/* Holds a plugin file to its contract, and prints TAP.
 *
 *     plugin-contract SCRATCH VOLUME.so [set:KEY=VALUE | parameter:KEY=VALUE | existing:HANDLE]...
 *                     [mode:raw] [contract:snapshot] [filesystem:FILESYSTEM.so type:TYPE]
 */
#include "contract.h"

#include <orlop/volume.h>

static bool add_pair(struct orlop_pair *pairs, char *text)
{
    while (pairs->key)
        pairs++;
    pairs->key = strsep(&text, "=");
    pairs->value = text;
    return text;
}

static int usage(void)
{
    fprintf(stderr, "usage: plugin-contract SCRATCH VOLUME.so [KIND:VALUE]...\n");
    return 2;
}

/* False if a clause failed. */
static bool hold_to(const struct clause *contract, const struct contract_terms *terms, int *count)
{
    bool held = true;
    for (const struct clause *clause = contract; clause->name; clause++) {
        struct error error = {""};
        orlop_status status = clause_check(clause, terms, &error);
        if (status == ORLOP_OK) {
            printf("ok %d %s\n", ++*count, clause->name);
        } else if (status == ORLOP_UNSUPPORTED) {
            printf("ok %d %s # skip %s\n", ++*count, clause->name, error.text);
        } else {
            printf("not ok %d %s\n# %s\n", ++*count, clause->name, error.text);
            held = false;
        }
    }
    return held;
}

int main(int argc, char **argv)
{
    AUTO_FREE struct orlop_pair *settings = calloc((size_t)argc, sizeof(*settings));
    AUTO_FREE struct orlop_pair *parameters = calloc((size_t)argc, sizeof(*parameters));
    if (argc < 3 || !settings || !parameters)
        return usage();
    struct contract_terms terms = {.scratch = argv[1], .volume = {argv[2], settings, parameters}};
    const struct clause *contract = volume_contract;
    for (int i = 3; i < argc; i++) {
        char *value = argv[i];
        const char *kind = strsep(&value, ":");
        if (text_equal(kind, "existing"))
            terms.existing = value;
        else if (text_equal(kind, "mode") && text_equal(value, "raw"))
            terms.volume.spec_flags = ORLOP_SPEC_BLOCK;
        else if (text_equal(kind, "contract") && text_equal(value, "snapshot"))
            contract = snapshot_contract;
        else if (text_equal(kind, "filesystem"))
            terms.filesystem.file = value;
        else if (text_equal(kind, "type"))
            terms.type = value;
        else if (!(text_equal(kind, "set") && add_pair(settings, value)) &&
                 !(text_equal(kind, "parameter") && add_pair(parameters, value)))
            return usage();
    }

    int count = 0;
    bool held = hold_to(terms.filesystem.file ? filesystem_contract : contract, &terms, &count);
    printf("1..%d\n", count);
    return held ? EXIT_SUCCESS : EXIT_FAILURE;
}
