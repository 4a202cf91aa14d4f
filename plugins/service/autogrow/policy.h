/* What a claim and its class say about automatic growth. */
#ifndef AUTOGROW_POLICY_H
#define AUTOGROW_POLICY_H

#include "support/kube/object.h"

#include <orlop/plugin.h>

#define ANNOTATION_GROW_LIMIT "orlop.io/grow-limit"
#define ANNOTATION_GROW_THRESHOLD "orlop.io/grow-threshold"
#define ANNOTATION_GROW_STEP "orlop.io/grow-step"
#define ANNOTATION_GROW_HOLD "orlop.io/grow-hold"
#define ANNOTATION_FOLLOW_DISK "orlop.io/follow-disk"
/* Written with each request that the service makes, to tell it from a user's. */
#define ANNOTATION_AUTO_REQUEST "orlop.io/automatic-request"

extern const struct orlop_setting policy_parameters[];
extern const struct orlop_setting policy_annotations[];

/* A share of some whole, plus a number of bytes. */
struct amount {
    double share;
    uint64_t bytes;
};

struct policy {
    /* Zero if usage does not make the volume grow. */
    uint64_t limit;
    /* It grows when less than this is free. */
    struct amount free_space;
    struct amount free_inodes;
    /* The least that one growth adds. */
    struct amount step;
    /* pvc-autoresizer's rules: no forecast, exactly one step, and sizes in whole GiB. */
    bool autoresizer;
    bool follow_disk;
    /* A call that would not fit waits for the growth. */
    bool hold;
    /* Whether these were given, and are not the defaults. */
    bool has_threshold;
    bool has_step;

    /* The rest is set only while writers are held. The fill rate does not count. */
    bool is_tight;
    /* It grows when less than this is free, whatever the threshold. */
    uint64_t reserve;
    /* The bytes that calls are waiting for. */
    uint64_t need;
};

enum severity {
    POLICY_FINE,
    /* The setting is valid, but will not do what its author expects. */
    POLICY_WARNING,
    /* The setting is not obeyed as written. */
    POLICY_ERROR
};

/* The gravest thing that is wrong. */
struct policy_problem {
    enum severity severity;
    char text[384];
};

/* Either object may be NULL. A bad value is reported, and the class's or the default stands in for
 * it, so that one slip does not leave a volume unprotected. */
struct policy policy_read(json_t *claim, json_t *class, struct policy_problem *problem);

/* The same for a volume that cannot run out, and so needs little to spare. */
struct policy policy_tighten(const struct policy *policy);

uint64_t amount_of(struct amount amount, uint64_t whole);

#endif
