#include "node/record.h"

#include "support/base/file.h"

#include <ctype.h>
#include <inttypes.h>

#define RUN_NEWER "run the newer orlop that wrote it"
/* Without it, an agent would finish a half-made copy as an empty volume. */
#define FEATURE_COPIES "copies"
/* Without it, an agent would mount a volume that another node has. */
#define FEATURE_SHARING "sharing"

const char *const volume_phase_names[] = {"creating", "ready", "destroying", "gone", NULL};
const char *const volume_form_names[] = {"filesystem", "block", "directory", NULL};
const char *const format_state_names[] = {"blank", "formatting", "formatted", NULL};

enum field_type {
    FIELD_TEXT,
    FIELD_OBJECT,
    FIELD_NUMBER,
    FIELD_FLAG,
    /* An enum, stored by name. It is required, so that a damaged record is never read as "blank"
     * and formatted. */
    FIELD_WORD,
    /* An object of all the keys that no other field has. */
    FIELD_UNKNOWN
};

struct field {
    const char *key;
    size_t offset;
    enum field_type type;
    const char *const *words;
};

#define RECORD(member) #member, offsetof(struct record, member)
#define SPEC(member) #member, offsetof(struct consumer_spec, member)

/* The members' names are the format on disk. */
static const struct field record_fields[] = {
    {RECORD(id), FIELD_TEXT},
    {RECORD(creator), FIELD_TEXT},
    {RECORD(pool), FIELD_TEXT},
    {RECORD(handle), FIELD_TEXT},
    {RECORD(label), FIELD_TEXT},
    {RECORD(parameters), FIELD_OBJECT},
    {RECORD(attributes), FIELD_OBJECT},
    {RECORD(phase), FIELD_WORD, volume_phase_names},
    {RECORD(form), FIELD_WORD, volume_form_names},
    {RECORD(format), FIELD_WORD, format_state_names},
    {RECORD(fs_type), FIELD_TEXT},
    {RECORD(fs_uuid), FIELD_TEXT},
    {RECORD(bytes), FIELD_NUMBER},
    {RECORD(limit_bytes), FIELD_NUMBER},
    {RECORD(filesystem_bytes), FIELD_NUMBER},
    {RECORD(grown_bytes), FIELD_NUMBER},
    {RECORD(adopted), FIELD_FLAG},
    {RECORD(unenforced), FIELD_FLAG},
    {RECORD(scratch), FIELD_FLAG},
    {RECORD(delivered), FIELD_FLAG},
    {RECORD(used), FIELD_FLAG},
    {RECORD(claim_namespace), FIELD_TEXT},
    {RECORD(claim_name), FIELD_TEXT},
    {RECORD(claim_uid), FIELD_TEXT},
    {RECORD(mount_options), FIELD_TEXT},
    {RECORD(exclusive), FIELD_FLAG},
    {RECORD(stage_path), FIELD_TEXT},
    {RECORD(stage_context), FIELD_TEXT},
    {RECORD(applied_owner), FIELD_NUMBER},
    {RECORD(applied_group), FIELD_NUMBER},
    {RECORD(applied_mode), FIELD_NUMBER},
    {RECORD(source_snapshot), FIELD_TEXT},
    {RECORD(source_volume), FIELD_TEXT},
    {RECORD(source_any_mode), FIELD_FLAG},
    {RECORD(cutting), FIELD_TEXT},
    {RECORD(shared), FIELD_FLAG},
    {RECORD(grant_id), FIELD_TEXT},
    {RECORD(grant), FIELD_OBJECT},
    {RECORD(secret_names), FIELD_OBJECT},
    {RECORD(unknown), FIELD_UNKNOWN},
    {0},
};

static const struct field consumer_spec_fields[] = {
    {SPEC(service), FIELD_TEXT},
    {SPEC(path), FIELD_TEXT},
    {SPEC(name), FIELD_TEXT},
    {SPEC(alias), FIELD_TEXT},
    {SPEC(options), FIELD_TEXT},
    {SPEC(selinux_context), FIELD_TEXT},
    {SPEC(boot_id), FIELD_TEXT},
    {SPEC(flags), FIELD_NUMBER},
    {SPEC(owner), FIELD_NUMBER},
    {SPEC(group), FIELD_NUMBER},
    {SPEC(mode), FIELD_NUMBER},
    {SPEC(admitted), FIELD_FLAG},
    {SPEC(released), FIELD_FLAG},
    {SPEC(unknown), FIELD_UNKNOWN},
    {0},
};

#define MEMBER(type, base, field) (*(type *)((uintptr_t)(base) + (field)->offset))

static void fields_clear(const struct field *field, void *base)
{
    for (; field->key; field++) {
        if (field->type == FIELD_TEXT)
            free(TAKE(MEMBER(char *, base, field)));
        else if (field->type == FIELD_OBJECT || field->type == FIELD_UNKNOWN)
            json_decref(TAKE(MEMBER(json_t *, base, field)));
    }
}

/* Turns a shallow copy into one that owns its members. */
static bool fields_own(const struct field *field, void *base)
{
    bool complete = true;
    for (; field->key; field++) {
        if (field->type == FIELD_TEXT) {
            const char *borrowed = TAKE(MEMBER(char *, base, field));
            complete &= text_replace(&MEMBER(char *, base, field), borrowed);
        } else if (field->type == FIELD_OBJECT || field->type == FIELD_UNKNOWN) {
            json_incref(MEMBER(json_t *, base, field));
        }
    }
    return complete;
}

static json_t *field_to_json(const struct field *field, const void *base)
{
    switch (field->type) {
    case FIELD_TEXT:
        return MEMBER(char *, base, field) ? json_string(MEMBER(char *, base, field)) : json_null();
    case FIELD_OBJECT:
    case FIELD_UNKNOWN:
        return MEMBER(json_t *, base, field) ? json_incref(MEMBER(json_t *, base, field))
                                             : json_null();
    case FIELD_NUMBER:
        return json_integer((json_int_t)MIN(MEMBER(uint64_t, base, field), INT64_MAX));
    case FIELD_FLAG:
        return json_boolean(MEMBER(bool, base, field));
    case FIELD_WORD:
        return json_string(field->words[MEMBER(unsigned, base, field)]);
    }
    return NULL;
}

/* Steals `object`. */
static json_t *fields_to_json(const struct field *field, const void *base, json_t *object)
{
    json_auto_t *result = object;
    for (; field->key; field++) {
        json_auto_t *value = field_to_json(field, base);
        if (json_is_null(value))
            continue;
        if (field->type == FIELD_UNKNOWN ? json_object_update(result, value)
                                         : json_object_set(result, field->key, value))
            return NULL;
    }
    return TAKE(result);
}

static orlop_status word_from_json(const struct field *field, void *base, const char *word,
                                   struct error *error)
{
    for (unsigned i = 0; field->words[i]; i++) {
        if (text_equal(field->words[i], word)) {
            MEMBER(unsigned, base, field) = i;
            return ORLOP_OK;
        }
    }
    return fail(error, ORLOP_UNSUPPORTED,
                "its %s is \"%.80s\", which this orlop does not know: " RUN_NEWER, field->key,
                word);
}

static orlop_status field_from_json(const struct field *field, void *base, json_t *value,
                                    struct error *error)
{
    const char *text = json_string_value(value);
    if (field->type == FIELD_UNKNOWN || (!value && field->type != FIELD_WORD))
        return ORLOP_OK;
    if (field->type == FIELD_WORD && text)
        return word_from_json(field, base, text, error);
    if (field->type == FIELD_TEXT && text)
        return text_replace(&MEMBER(char *, base, field), text) ? ORLOP_OK : fail_memory(error);
    if (field->type == FIELD_OBJECT && json_is_object(value))
        MEMBER(json_t *, base, field) = json_incref(value);
    else if (field->type == FIELD_NUMBER && json_is_integer(value) &&
             json_integer_value(value) >= 0)
        MEMBER(uint64_t, base, field) = (uint64_t)json_integer_value(value);
    else if (field->type == FIELD_FLAG && json_is_boolean(value))
        MEMBER(bool, base, field) = json_is_true(value);
    else
        return fail(error, ORLOP_INVALID, "its field \"%s\" is damaged", field->key);
    return ORLOP_OK;
}

static bool is_known(const struct field *field, const char *key)
{
    if (field == record_fields &&
        (text_equal(key, "version") || text_equal(key, "consumers") || text_equal(key, "requires")))
        return true;
    while (field->key && (field->type == FIELD_UNKNOWN || !text_equal(field->key, key)))
        field++;
    return field->key;
}

/* "requires" lists the features that an agent needs to serve the volume. */
static orlop_status check_requirements(json_t *object, struct error *error)
{
    json_t *required = json_at(object, "requires");
    size_t known = (size_t)json_array_has_text(required, FEATURE_COPIES) +
                   json_array_has_text(required, FEATURE_SHARING);
    if (!required || (json_is_array(required) && json_array_size(required) == known))
        return ORLOP_OK;
    AUTO_FREE char *list = json_print(required);
    return list ? fail(error, ORLOP_UNSUPPORTED,
                       "it requires %.200s, which this orlop lacks: " RUN_NEWER, list)
                : fail_memory(error);
}

static orlop_status fields_from_json(const struct field *fields, void *base, json_t **unknown,
                                     json_t *object, struct error *error)
{
    orlop_status status = check_requirements(object, error);
    for (const struct field *field = fields; status == ORLOP_OK && field->key; field++)
        status = field_from_json(field, base, json_object_get(object, field->key), error);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        if (status != ORLOP_OK || is_known(fields, key))
            continue;
        if (!*unknown)
            *unknown = json_object();
        if (json_object_set(*unknown, key, value) != 0)
            status = fail_memory(error);
    }
    return status;
}

void record_clear(struct record *record)
{
    fields_clear(record_fields, record);
}

bool record_copy(struct record *copy, const struct record *record)
{
    *copy = *record;
    return fields_own(record_fields, copy);
}

bool record_set_grant(struct record *record, const char *id, json_t *values)
{
    if (!text_replace(&record->grant_id, id))
        return false;
    json_incref(values);
    json_decref(record->grant);
    record->grant = values;
    return true;
}

json_t *record_to_json(const struct record *record)
{
    bool copying = record->phase == PHASE_CREATING && record_is_copy(record);
    json_t *head =
        copying || record->shared
            ? json_pack("{s:i, s:[s*, s*]}", "version", RECORD_FORMAT, "requires",
                        copying ? FEATURE_COPIES : NULL, record->shared ? FEATURE_SHARING : NULL)
            : json_pack("{s:i}", "version", RECORD_FORMAT);
    return fields_to_json(record_fields, record, head);
}

static bool is_mount_path(const char *path)
{
    return path_is_clean(path) && !text_equal(path, "/");
}

orlop_status record_from_json(struct record *record, json_t *json, struct error *error)
{
    int64_t version = json_integer_at(json, "version", 0);
    if (version > RECORD_FORMAT)
        return fail(error, ORLOP_UNSUPPORTED,
                    "it has format %" PRId64 ", and this orlop knows only %d: " RUN_NEWER, version,
                    RECORD_FORMAT);
    if (version < 1)
        return fail(error, ORLOP_INVALID, "it is not a record");
    orlop_status status = fields_from_json(record_fields, record, &record->unknown, json, error);
    bool made = record->phase == PHASE_READY || record->phase == PHASE_DESTROYING;
    if (status == ORLOP_OK &&
        (!record->id || !record->creator || !record->pool || (made && !record->handle)))
        return fail(error, ORLOP_INVALID, "it does not say which volume it is");
    if (status == ORLOP_OK && record->stage_path && !is_mount_path(record->stage_path))
        return fail(error, ORLOP_INVALID, "its field \"stage_path\" is damaged");
    return status;
}

void consumer_spec_clear(struct consumer_spec *spec)
{
    fields_clear(consumer_spec_fields, spec);
}

bool consumer_spec_copy(struct consumer_spec *copy, const struct consumer_spec *spec)
{
    *copy = *spec;
    return fields_own(consumer_spec_fields, copy);
}

json_t *consumer_spec_to_json(const struct consumer_spec *spec)
{
    return fields_to_json(consumer_spec_fields, spec, json_object());
}

orlop_status consumer_spec_from_json(struct consumer_spec *spec, json_t *json, struct error *error)
{
    orlop_status status = fields_from_json(consumer_spec_fields, spec, &spec->unknown, json, error);
    if (status == ORLOP_OK && (!spec->service || !is_mount_path(spec->path)))
        return fail(error, ORLOP_INVALID, "one of its consumers is damaged");
    return status;
}

struct safe_name safe_name(const char *id)
{
    static const size_t kept = 80;
    struct safe_name name;
    snprintf(name.text, sizeof(name.text), "%s", id);
    for (char *at = name.text; *at; at++) {
        bool plain = isascii(*at) && (isalnum(*at) || (at > name.text && strchr("._-", *at)));
        if (!plain)
            *at = at > name.text ? '_' : 'v';
    }
    if (!text_equal(name.text, id)) {
        size_t length = MIN(strlen(name.text), kept);
        snprintf(name.text + length, sizeof(name.text) - length, "-%016" PRIx64, text_hash(id));
    }
    return name;
}
