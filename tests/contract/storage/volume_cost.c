/* volume-cost SCRATCH VOLUME.so COUNT: the mean time of each call, over so many small volumes. */
#include "specimen.h"

#include "support/time/clock.h"

static size_t count;

static orlop_status create(struct specimen *specimen)
{
    return specimen_obtain(specimen, 64 * KIB);
}

static orlop_status expand(struct specimen *specimen)
{
    return trial_expect(specimen->trial, ORLOP_OK, "expand",
                        specimen_expand_try(specimen, 128 * KIB));
}

static orlop_status attach_anew(struct specimen *specimen)
{
    specimen->volume.source = NULL;
    return specimen_attach(specimen);
}

static orlop_status time_each(struct specimen *specimens, const char *name,
                              orlop_status (*step)(struct specimen *specimen))
{
    int64_t began = clock_monotonic();
    for (size_t i = 0; i < count; i++)
        STEP(step(&specimens[i]));
    printf("%5zu volumes: %-22s %7.3f ms\n", count, name,
           (double)(clock_monotonic() - began) / (double)count / ORLOP_MILLISECOND);
    return ORLOP_OK;
}

static orlop_status time_all(struct trial *trial, struct specimen *specimens)
{
    STEP(time_each(specimens, "create", create));
    STEP(time_each(specimens, "attach", specimen_attach));
    STEP(trial_restart(trial));
    STEP(time_each(specimens, "attach after a restart", attach_anew));
    STEP(time_each(specimens, "expand", expand));
    return time_each(specimens, "detach and destroy", specimen_destroy);
}

static orlop_status measure(struct trial *trial)
{
    AUTO_FREE struct specimen *specimens = calloc(count, sizeof(*specimens));
    REQUIRE(trial, specimens, "out of memory");
    for (size_t i = 0; i < count; i++) {
        char name[24];
        snprintf(name, sizeof(name), "%zu", i);
        specimens[i] = specimen_named(trial, name);
    }
    orlop_status status = time_all(trial, specimens);
    for (size_t i = 0; status != ORLOP_OK && i < count; i++)
        specimen_discard(&specimens[i]);
    return status;
}

int main(int argc, char **argv)
{
    int64_t given = 0;
    if (argc != 4 || !text_to_integer(argv[3], &given) || given < 1) {
        fprintf(stderr, "usage: volume-cost SCRATCH VOLUME.so COUNT\n");
        return 2;
    }
    count = (size_t)given;
    const struct contract_terms terms = {.scratch = argv[1], .volume = {argv[2]}};
    struct error error = {""};
    if (clause_check(&(const struct clause){"cost", measure}, &terms, &error) == ORLOP_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "volume-cost: %s\n", error.text);
    return EXIT_FAILURE;
}
