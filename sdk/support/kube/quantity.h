/* Kubernetes quantities, as whole numbers. */
#ifndef SUPPORT_KUBE_QUANTITY_H
#define SUPPORT_KUBE_QUANTITY_H

#include "support/base/util.h"

/* Rounds away from zero. False if it is no quantity, or does not fit. */
bool quantity_parse(const char *text, int64_t *value);
/* The same in thousandths, as CPU is counted. */
bool quantity_parse_milli(const char *text, int64_t *value);

/* Returned by value, so that it can stand in an argument list: quantity_format(bytes).text */
struct quantity_text {
    char text[32];
};

/* Exact and canonical: "1536Mi". */
struct quantity_text quantity_format(int64_t value);
/* Rounded down, for people: "1.5Gi". */
struct quantity_text quantity_approximate(uint64_t bytes);

struct size_problem {
    char text[192];
};

/* Reads a size that a person wrote, rounded up to whole bytes. It also refuses negative sizes and
 * slips such as "512m", and then explains the likely fix. */
bool size_parse(const char *text, uint64_t *bytes, struct size_problem *problem);

#endif
