/* Counts what folders hold, one at a time, on a thread that sleeps unless somebody asks. */
#ifndef DIR_SCANNER_H
#define DIR_SCANNER_H

#include "support/base/map.h"

#include <pthread.h>
#include <stdatomic.h>

struct scanner {
    int64_t interval;
    int64_t timeout;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    atomic_bool stopping;
    /* By path: every folder that was asked about, and those of them that wait for a scan. */
    struct map folders;
    struct map queue;
};

void scanner_init(struct scanner *scanner, int64_t interval, int64_t timeout);
/* Joins the thread, and forgets all. The scanner can be used again. */
void scanner_stop(struct scanner *scanner);
void scanner_clear(struct scanner *scanner);

/* Gives the latest count, and asks for another if that one is old. False if there is none yet. */
bool scanner_read(struct scanner *scanner, const char *path, uint64_t *bytes);
void scanner_forget(struct scanner *scanner, const char *path);

#endif
