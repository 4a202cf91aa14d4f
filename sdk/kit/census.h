/* Counting what a plugin may leave behind in its process. */
#ifndef KIT_CENSUS_H
#define KIT_CENSUS_H

#include "subject.h"

struct census {
    /* Ids rather than a count, in which a thread that ends would hide a new one. */
    int64_t threads[256];
    size_t thread_count;
    unsigned descriptors;
};

struct census census_take(void);
/* Each fails the clause if there is one more than before. `when` follows "after". */
orlop_status census_check_threads(struct trial *trial, struct census before, const char *when);
orlop_status census_check_descriptors(struct trial *trial, struct census before, const char *when);

#endif
