#include "objects/submission.h"

void submission_clear(struct submission *submission)
{
    if (submission->writing)
        LIST_REMOVE(submission, link);
    holdings_clear(&submission->holdings);
    json_decref(submission->wanted);
    json_decref(submission->notes);
    *submission = (struct submission){0};
}

static orlop_status check_free(const struct submission *submission, const char *owner,
                               const char *name, const char *subject, struct error *error)
{
    const struct reservations *reservations = submission->reservations;
    const char *refusal = text_or(holdings_clash(&reservations->stored, owner, name),
                                  holdings_clash(&submission->holdings, owner, name));
    const struct submission *other = NULL;
    LIST_FOREACH (other, &reservations->writing, link)
        refusal = text_or(refusal, holdings_clash(&other->holdings, owner, name));
    return refusal ? fail(error, ORLOP_EXISTS, "%s is in use: %s", subject, refusal) : ORLOP_OK;
}

orlop_status submission_want(struct submission *submission, size_t index,
                             const struct holding *holding, const char *subject,
                             struct error *error)
{
    orlop_status status = check_free(submission, holding->owner, holding->name, subject, error);
    if (status != ORLOP_OK)
        return status;
    if (!submission->wanted)
        submission->wanted = json_array();
    json_t *entry = json_pack("[I, s, o, o]", (json_int_t)index, holding->owner,
                              json_string_nocheck(holding->name), json_from_text(subject));
    return json_array_append_new(submission->wanted, entry) == 0 &&
                   holdings_add(&submission->holdings, holding)
               ? ORLOP_OK
               : fail_memory(error);
}

orlop_status submission_reserve(struct submission *submission, size_t *index, struct error *error)
{
    size_t i = 0;
    json_t *entry = NULL;
    json_array_foreach (submission->wanted, i, entry) {
        *index = (size_t)json_integer_value(json_array_get(entry, 0));
        orlop_status status = check_free(submission, json_string_value(json_array_get(entry, 1)),
                                         json_string_value(json_array_get(entry, 2)),
                                         json_string_value(json_array_get(entry, 3)), error);
        if (status != ORLOP_OK)
            return status;
    }
    submission->writing = true;
    LIST_INSERT_HEAD(&submission->reservations->writing, submission, link);
    return ORLOP_OK;
}

bool reservations_note_stored(struct reservations *reservations, const struct holding *holding)
{
    struct holdings *stored = &reservations->stored;
    if (holdings_have(stored, holding->owner, holding->name))
        return true;
    holdings_release(stored, holding->owner);
    const struct submission *submission = NULL;
    LIST_FOREACH (submission, &reservations->writing, link) {
        if (holdings_have(&submission->holdings, holding->owner, holding->name))
            return holdings_copy(stored, &submission->holdings, holding->owner);
    }
    holdings_add(stored, holding);
    return false;
}
