/* The commands of orlop-plugin. Each returns an exit status, having said what went wrong. */
#ifndef VENDOR_VENDOR_H
#define VENDOR_VENDOR_H

#include "child.h"
#include "kit/contract.h"
#include "support/base/json.h"

#define EXIT_USAGE 2

struct check_options {
    /* The file to check, and what it is given. */
    struct contract_plugin plugin;
    /* What holds for every contract. */
    struct contract_terms terms;
    /* Words from the names of the clauses to run, or NULL for all. */
    const char *only;
    bool as_json;
};

int vendor_new(const char *kind, const char *name);
int vendor_info(const char *file, bool as_json);
int vendor_crd(const char *file);
int vendor_check(const struct check_options *options);

/* Runs a function that loads a file and prints about it, in a child process. */
int vendor_print(child_fn *print, const void *data);
void vendor_print_json(json_t *value);

/* Prints an error, and returns `status`. */
int complain(int status, const char *format, ...) ORLOP_PRINTF(2, 3);

#endif
