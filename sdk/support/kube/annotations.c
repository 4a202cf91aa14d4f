#include "support/kube/annotations.h"

#include "support/base/text.h"

static const char *const WRITTEN_BY_USERS[] = {
    ANNOTATION_MOUNT_PATH, ANNOTATION_MOUNT_READ_ONLY, ANNOTATION_MOUNT_OWNER,
    ANNOTATION_MOUNT_MODE, ANNOTATION_GROW_LIMIT,      ANNOTATION_GROW_THRESHOLD,
    ANNOTATION_GROW_STEP,  ANNOTATION_FOLLOW_DISK,     ANNOTATION_PROTECT,
};

/* These come back in a manifest that `get` printed. */
static const char *const WRITTEN_BY_AGENT[] = {"orlop.io/automatic-request"};

static bool is_among(const char *key, const char *const *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(key, keys[i]))
            return true;
    }
    return false;
}

bool annotation_is_for_claims(const char *key)
{
    return is_among(key, WRITTEN_BY_USERS, ARRAY_SIZE(WRITTEN_BY_USERS));
}

bool annotation_is_misspelt(const char *key, struct annotation_advice *advice)
{
    advice->text[0] = '\0';
    if (annotation_is_for_claims(key) ||
        is_among(key, WRITTEN_BY_AGENT, ARRAY_SIZE(WRITTEN_BY_AGENT)))
        return false;
    struct nearest nearest = {.word = key};
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_SIZE(WRITTEN_BY_USERS); i++) {
        nearest_offer(&nearest, WRITTEN_BY_USERS[i]);
        buffer_join(&names, ", ", WRITTEN_BY_USERS[i] + strlen(ANNOTATION_PREFIX));
    }
    /* Under another prefix it may be another program's, unless it is very nearly ours. */
    bool ours = text_starts(key, ANNOTATION_PREFIX);
    bool near = nearest.best && nearest.distance <= (ours ? 5 : 2);
    if (near)
        snprintf(advice->text, sizeof(advice->text), "no such annotation: did you mean %s?",
                 nearest.best);
    else if (ours)
        snprintf(advice->text, sizeof(advice->text), "no such annotation: there are %s",
                 buffer_text(&names));
    return near || text_starts(key, ANNOTATION_PREFIX "mount") ||
           text_starts(key, ANNOTATION_PREFIX "grow");
}
