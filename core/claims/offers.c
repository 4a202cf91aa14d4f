#include "claims/offers.h"

/* The review's notes have the objects under "KIND/NAME", the default class under DEFAULT_CLASS, and
 * the size of the largest unbound volume under "unbound/CLASS/CLAIM". CLAIM is the name that the
 * volume is reserved for, or empty. */
#define DEFAULT_CLASS "default class"
#define STORED_ARE_NOTED "stored are noted"

struct key {
    char text[640];
};

static struct key object_note(const char *kind, const char *name)
{
    struct key key;
    snprintf(key.text, sizeof(key.text), "%s/%s", kind, text_or(name, ""));
    return key;
}

static struct key size_note(json_t *object, const char *claim_name)
{
    struct key key;
    snprintf(key.text, sizeof(key.text), "unbound/%s/%s", text_or(object_class(object), ""),
             text_or(claim_name, ""));
    return key;
}

static uint64_t largest(json_t *notes, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(notes, key));
}

/* False if memory ran out. */
static bool note_size(json_t *notes, json_t *pv)
{
    struct key key = size_note(pv, json_text_at(pv, "spec.claimRef.name"));
    uint64_t bytes = object_bytes(pv, VOLUME_CAPACITY);
    return json_at(pv, "spec.claimRef.uid") || bytes <= largest(notes, key.text) ||
           json_object_set_new(notes, key.text, json_integer((json_int_t)bytes)) == 0;
}

orlop_status offers_note(const struct orlop_review *review, json_t *object, struct error *error)
{
    json_t *notes = review_notes(review);
    const char *kind = json_text_of(object, "kind");
    bool noted =
        kind && json_object_set(notes, object_note(kind, object_name(object)).text, object) == 0;
    if (noted && text_equal(kind, KIND_VOLUME))
        noted = note_size(notes, object);
    else if (noted && text_equal(object_annotation(object, ANNOTATION_DEFAULT_CLASS), "true") &&
             !json_object_get(notes, DEFAULT_CLASS))
        noted = json_object_set(notes, DEFAULT_CLASS, object) == 0;
    return noted ? ORLOP_OK : fail_memory(error);
}

json_t *offers_find(const struct claims *claims, const struct orlop_review *review,
                    const char *kind, const char *name)
{
    json_t *noted =
        json_object_get(review_notes(review), name ? object_note(kind, name).text : DEFAULT_CLASS);
    return noted ? json_incref(noted) : objects_get(claims->objects, kind, NULL, name);
}

bool offers_might_bind(const struct claims *claims, const struct orlop_review *review,
                       json_t *claim)
{
    json_t *notes = review_notes(review);
    if (!json_object_get(notes, STORED_ARE_NOTED)) {
        const char *name = NULL;
        json_t *present = NULL;
        json_object_foreach (claims->unclaimed, name, present) {
            json_auto_t *pv = objects_get(claims->objects, KIND_VOLUME, NULL, name);
            note_size(notes, pv);
        }
        json_object_set_new(notes, STORED_ARE_NOTED, json_true());
    }
    return MAX(largest(notes, size_note(claim, NULL).text),
               largest(notes, size_note(claim, object_name(claim)).text)) >=
           MAX(object_bytes(claim, CLAIM_REQUEST), 1);
}
