#include "rig.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/testing.h"
#include "support/time/clock.h"
#include "support/yaml/documents.h"

#include <ftw.h>

static json_t *first_document(const char *text)
{
    AUTO_DOCUMENTS struct documents documents = {0};
    struct document_problem problem = {0};
    bool parsed = documents_parse(&documents, text, strlen(text), &problem);
    ck_assert_msg(parsed, "line %u: %s", problem.line, problem.text);
    return json_incref(json_array_get(documents.list, 0));
}

json_t *rig_read(const char *name)
{
    AUTO_FREE char *path = text_format(STORE_CONTRACT_DIR "/%s", name);
    AUTO_FREE char *text = file_read(AT_FDCWD, path, MIB, NULL);
    ck_assert_msg(text, "cannot read %s", path);
    return first_document(text);
}

json_t *rig_template(const struct store_request *request, json_t *patch)
{
    static json_t *templates;
    if (!templates)
        templates = rig_read("templates.yaml");
    json_auto_t *object = json_deep_copy(json_object_get(templates, request->kind));
    json_put_at(object, "apiVersion",
                json_string(kind_named(host_kinds, request->kind)->api_version));
    json_put_at(object, "kind", json_string(request->kind));
    json_put_at(object, "metadata.name", json_string(text_or(request->name, "")));
    return patch ? json_merge_patched(object, patch) : json_incref(object);
}

struct store_request rig_request(uint32_t verb, const char *target)
{
    const char *slash = strchr(target, '/');
    AUTO_FREE char *word = strndup(target, strcspn(target, "/"));
    const struct orlop_kind *kind = kind_from_word(host_kinds, word);
    ck_assert_ptr_nonnull(kind);
    return (struct store_request){.verb = verb,
                                  .kind = kind->name,
                                  .namespace_name = kind_is_namespaced(kind) ? "default" : NULL,
                                  .name = slash ? slash + 1 : NULL};
}

json_t *rig_find(json_t *objects, const char *target)
{
    struct store_request request = rig_request(0, target);
    return json_object_get(objects, object_key(request.kind, request.name).text);
}

static struct object_key key_of(json_t *object)
{
    return object_key(json_text_of(object, "kind"), object_name(object));
}

static int64_t version_of(json_t *object)
{
    int64_t version = 0;
    return object && text_to_integer(text_or(object_version(object), "0"), &version) ? version : 0;
}

static void see(struct rig *rig, json_t *object)
{
    if (version_of(object) > version_of(json_object_get(rig->seen, key_of(object).text)))
        json_object_set(rig->seen, key_of(object).text, object);
}

static void forget_kind(struct rig *rig, const char *kind)
{
    const char *key = NULL;
    json_t *object = NULL;
    void *next = NULL;
    json_object_foreach_safe (rig->cache, next, key, object) {
        if (text_equal(json_text_of(object, "kind"), kind))
            json_object_del(rig->cache, key);
    }
}

static void changed(void *data, enum store_change change, json_t *object)
{
    const struct rig_watch *watch = data;
    struct rig *rig = watch->rig;
    host_wake(&rig->host);
    if (change == STORE_SYNCED) {
        rig->unsynced -= rig->unsynced > 0;
        rig->syncs++;
    }
    if (change == STORE_LISTING)
        forget_kind(rig, watch->kind);
    if (!object)
        return;
    rig->changes++;
    struct object_key key = key_of(object);
    ck_assert_ptr_nonnull(json_text_of(object, "apiVersion"));
    ck_assert_int_gt(version_of(object), version_of(json_object_get(rig->cache, key.text)));
    see(rig, object);
    if (change == STORE_PUT)
        json_object_set(rig->cache, key.text, object);
    else
        json_object_del(rig->cache, key.text);
}

static void answered(void *data, int code, json_t *body)
{
    struct rig *rig = data;
    host_wake(&rig->host);
    ck_assert_uint_gt(rig->unanswered, 0);
    ck_assert_ptr_nonnull(body);
    rig->unanswered--;
    rig->code = code;
    json_decref(rig->reply);
    rig->reply = json_incref(body);
    if (object_name(body))
        see(rig, body);
}

void rig_send(struct rig *rig, const struct store_request *request)
{
    size_t before = ++rig->unanswered;
    ck_assert_int_eq(rig->host.ops->request(rig->host.instance, request, answered, rig), ORLOP_OK);
    ck_assert_uint_eq(rig->unanswered, before);
}

int rig_wait(struct rig *rig)
{
    int64_t deadline = clock_monotonic() + RIG_PATIENCE;
    while (rig->unanswered + rig->unsynced > 0 && clock_monotonic() < deadline)
        host_run(&rig->host);
    ck_assert_msg(rig->unanswered + rig->unsynced == 0, "the store does not answer");
    return rig->code;
}

int rig_do(struct rig *rig, uint32_t verb, const char *target, const char *body)
{
    struct store_request request = rig_request(verb, target);
    json_auto_t *given = body ? first_document(body) : NULL;
    json_auto_t *made = verb == ORLOP_VERB_CREATE ? rig_template(&request, given) : NULL;
    request.body = made ? made : given;
    rig_send(rig, &request);
    return rig_wait(rig);
}

void rig_begin(struct rig *rig)
{
    *rig = (struct rig){.folder = "/tmp/orlop-store.XXXXXX"};
    ck_assert_ptr_nonnull(mkdtemp(rig->folder));
}

static int remove_entry(const char *path, UNUSED const struct stat *entry, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

void rig_end(struct rig *rig)
{
    ck_assert_int_eq(nftw(rig->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT), 0);
}

void rig_start(struct rig *rig, const char *file, const struct orlop_pair *settings)
{
    orlop_status status = host_start(&rig->host, file, rig->folder, settings);
    ck_assert_msg(status == ORLOP_OK, "%s", rig->host.error);
    rig->cache = json_object();
    rig->seen = json_object();
}

void rig_watch(struct rig *rig, const char *kind)
{
    size_t index = 0;
    while (!text_equal(host_kinds[index]->name, kind))
        index++;
    struct rig_watch *watch = &rig->watches[index];
    *watch = (struct rig_watch){rig, kind};
    rig->unsynced++;
    ck_assert_int_eq(rig->host.ops->watch(rig->host.instance, kind, NULL, changed, watch),
                     ORLOP_OK);
}

void rig_open(struct rig *rig, const char *file, const struct orlop_pair *settings)
{
    rig_start(rig, file, settings);
    for (const struct orlop_kind *const *kind = host_kinds; *kind; kind++) {
        if ((*kind)->fields)
            rig_watch(rig, (*kind)->name);
    }
    rig_wait(rig);
}

void rig_close(struct rig *rig)
{
    host_stop(&rig->host);
    ck_assert_uint_eq(rig->unanswered, 0);
    json_decref(TAKE(rig->cache));
    json_decref(TAKE(rig->seen));
    json_decref(TAKE(rig->reply));
}
