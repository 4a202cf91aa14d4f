/* The input is a volume's record with its consumers, or the status of a Job's pod. */
#include "scratch.h"

#include "node/record.h"
#include "service/jobs/record.h"
#include "support/base/file.h"

/* Saving keeps every value that was read. The consumers are saved apart. */
static void require_kept(json_t *read, json_t *saved)
{
    const char *key = NULL;
    json_t *value = NULL;
    REQUIRE(saved);
    json_object_foreach (read, key, value)
        REQUIRE(text_equal(key, "consumers") || text_equal(key, "requires") ||
                json_equal(json_object_get(saved, key), value));
}

static bool is_safe_to_mount_on(const char *path)
{
    return path[0] == '/' && path[1] && !strstr(path, "/../");
}

/* What is saved comes from a copy that has outlived the original. NULL if it is refused. */
static json_t *resave_record(json_t *json)
{
    struct error error = {""};
    CLEANUP(record_clear) struct record record = {0};
    CLEANUP(record_clear) struct record copy = {0};
    orlop_status status = record_from_json(&record, json, &error);
    REQUIRE(status == ORLOP_UNSUPPORTED || json_integer_at(json, "version", 0) <= RECORD_FORMAT);
    json_t *required = json_at(json, "requires");
    REQUIRE(status != ORLOP_OK ||
            json_array_size(required) == json_array_has_text(required, "copies"));
    if (status != ORLOP_OK) {
        REQUIRE(error.text[0]);
        return NULL;
    }
    /* Damage must never pass for a volume that may be formatted or destroyed. */
    REQUIRE(text_equal(json_text_at(json, "format"), format_state_names[record.format]));
    REQUIRE(text_equal(json_text_at(json, "phase"), volume_phase_names[record.phase]));
    REQUIRE(record.id && record.pool && (record.handle || record.phase != PHASE_READY));
    REQUIRE(!record.stage_path || is_safe_to_mount_on(record.stage_path));
    REQUIRE(record_copy(&copy, &record));
    record_clear(&record);
    json_t *saved = record_to_json(&copy);
    require_kept(json, saved);
    return saved;
}

static json_t *resave_spec(json_t *json)
{
    struct error error = {""};
    CLEANUP(consumer_spec_clear) struct consumer_spec spec = {0};
    CLEANUP(consumer_spec_clear) struct consumer_spec copy = {0};
    if (consumer_spec_from_json(&spec, json, &error) != ORLOP_OK) {
        REQUIRE(error.text[0]);
        return NULL;
    }
    REQUIRE(spec.service && is_safe_to_mount_on(spec.path));
    REQUIRE(consumer_spec_copy(&copy, &spec));
    consumer_spec_clear(&spec);
    json_t *saved = consumer_spec_to_json(&copy);
    require_kept(json, saved);
    return saved;
}

static void check_round_trip(json_t *(*resave)(json_t *json), json_t *json)
{
    json_auto_t *saved = resave(json);
    if (!saved)
        return;
    AUTO_FREE char *text = json_print(saved);
    json_auto_t *read = json_parse(text);
    json_auto_t *saved_again = resave(read);
    REQUIRE(json_equal(saved, saved_again));
}

static void check_safe_name(const char *id)
{
    struct safe_name name = safe_name(id);
    REQUIRE(name.text[0] && name.text[0] != '.' && name.text[0] != '-');
    for (const char *at = name.text; *at; at++)
        REQUIRE(*at > ' ' && *at <= '~' && *at != '/');
    REQUIRE(text_equal(safe_name(name.text).text, name.text));
}

static void check_pod_status(const uint8_t *data, size_t size)
{
    struct pod_status status;
    struct pod_status again;
    scratch_write(RECORD_STATUS, data, size);
    if (!record_read_status(scratch_folder(), &status)) {
        REQUIRE(errno == EBADMSG || errno == EPROTONOSUPPORT);
        return;
    }
    REQUIRE(status.phase != POD_PENDING);
    REQUIRE(record_write_status(scratch_folder(), &status));
    REQUIRE(record_read_status(scratch_folder(), &again));
    /* A long message may have been cut within a character. */
    text_make_utf8(status.message);
    REQUIRE(again.phase == status.phase && again.index == status.index &&
            again.failures == status.failures && again.finished_at == status.finished_at &&
            again.exit_code == status.exit_code && text_equal(again.message, status.message));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = input_text(data, size);
    json_auto_t *json = json_parse(text);
    json_auto_t *by_jansson = json_loads(text, 0, NULL);
    REQUIRE(json == by_jansson || json_equal(json, by_jansson));
    check_round_trip(resave_record, json);
    size_t index = 0;
    json_t *spec = NULL;
    json_array_foreach (json_at(json, "consumers"), index, spec)
        check_round_trip(resave_spec, spec);
    if (*text)
        check_safe_name(text);
    check_pod_status(data, size);
    return 0;
}
