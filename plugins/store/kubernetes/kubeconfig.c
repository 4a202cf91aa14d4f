/* Reads kubeconfig files as kubectl does: of several, the first to name a thing wins. */
#include "credentials.h"
#include "support/base/file.h"
#include "support/base/text.h"
#include "support/yaml/documents.h"

#include <libgen.h>

/* A cluster, a user or a context, and the folder that its paths start from. */
struct entry {
    json_t *fields;
    const char *folder;
};

/* Appends {"folder", "config"}. */
static orlop_status read_file(struct orlop_call *call, char *path, bool optional, json_t *files)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return optional && errno == ENOENT ? ORLOP_OK
                                           : orlop_fail(call, ORLOP_FINAL, "cannot read it: %m");
    AUTO_DOCUMENTS struct documents documents = {0};
    struct document_problem problem = {0};
    if (!documents_read(&documents, fd, &problem))
        return orlop_fail(call, ORLOP_INVALID, "%s:%u: %s", path, problem.line, problem.text);
    json_t *file = json_pack("{s:o, s:O?}", "folder", json_string_nocheck(dirname(path)), "config",
                             json_array_get(documents.list, 0));
    if (json_array_append_new(files, file) != 0)
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    return ORLOP_OK;
}

static orlop_status read_files(struct orlop_call *call, const char *list, json_t *files)
{
    char *paths = orlop_format(call, "%s", list);
    orlop_status status = paths ? ORLOP_OK : ORLOP_FINAL;
    for (char *path; status == ORLOP_OK && (path = strsep(&paths, ":"));)
        status = read_file(call, path, strchr(list, ':'), files);
    if (status == ORLOP_OK && json_array_size(files) == 0)
        return orlop_fail(call, ORLOP_FINAL, "none of these files exists");
    return status;
}

/* `type` is "cluster", "user" or "context". */
static orlop_status find(struct orlop_call *call, json_t *files, const char *type, const char *name,
                         struct entry *entry)
{
    char plural[16];
    snprintf(plural, sizeof(plural), "%ss", type);
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < json_array_size(files); i++) {
        json_t *file = json_array_get(files, i);
        size_t index = 0;
        json_t *item = NULL;
        json_array_foreach (json_at(json_at(file, "config"), plural), index, item) {
            *entry = (struct entry){json_at(item, type), json_text_of(file, "folder")};
            if (name && text_equal(json_text_of(item, "name"), name))
                return ORLOP_OK;
            buffer_join(&known, ", ", text_or(json_text_of(item, "name"), "one with no name"));
        }
    }
    if (!name)
        return orlop_fail(call, ORLOP_INVALID, "no %s is chosen%s; it has: %.300s", type,
                          text_equal(type, "context") ? ": set current-context, or the setting "
                                                        "`context`"
                                                      : " in the context",
                          text_or(known.text, "none"));
    return orlop_fail(call, ORLOP_INVALID, "it has no %s \"%.100s\"; it has: %.300s", type, name,
                      text_or(known.text, "none"));
}

static orlop_status copy_text(struct orlop_call *call, const struct entry *entry, const char *field,
                              char **text)
{
    json_t *value = json_at(entry->fields, field);
    if (value && !json_is_string(value))
        return orlop_fail(call, ORLOP_INVALID, "%s must be text: write it in quotes", field);
    if (!text_replace(text, text_or(json_string_value(value), NULL)))
        return orlop_fail(call, ORLOP_FINAL, "out of memory");
    return ORLOP_OK;
}

/* From FIELD-data, or else from the file that FIELD names. */
static orlop_status load_pem(struct orlop_call *call, const struct entry *entry, const char *field,
                             char **text)
{
    char inline_field[48];
    snprintf(inline_field, sizeof(inline_field), "%s-data", field);
    orlop_status status = copy_text(call, entry, inline_field, text);
    if (status != ORLOP_OK)
        return status;
    if (*text && !text_decode_base64(*text))
        return orlop_fail(call, ORLOP_INVALID, "%s must be the file's content in base64",
                          inline_field);
    const char *path = json_text_of(entry->fields, field);
    return *text || text_empty(path) ? ORLOP_OK : credential_read(call, entry->folder, path, text);
}

static orlop_status load_cluster(struct orlop_call *call, const struct entry *cluster,
                                 struct credentials *credentials)
{
    if (json_true_at(cluster->fields, "insecure-skip-tls-verify"))
        return orlop_fail(call, ORLOP_INVALID,
                          "orlop always verifies the server: replace insecure-skip-tls-verify by "
                          "certificate-authority");
    orlop_status status = copy_text(call, cluster, "server", &credentials->server);
    if (status == ORLOP_OK)
        status = copy_text(call, cluster, "tls-server-name", &credentials->server_name);
    if (status == ORLOP_OK)
        status = copy_text(call, cluster, "proxy-url", &credentials->proxy);
    if (status == ORLOP_OK)
        status = load_pem(call, cluster, "certificate-authority", &credentials->authority);
    return status;
}

static orlop_status load_user(struct orlop_call *call, const struct entry *user,
                              struct credentials *credentials)
{
    static const char *const unsupported[] = {"exec", "auth-provider", "username", "as"};
    for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++) {
        if (json_at(user->fields, unsupported[i]))
            return orlop_fail(call, ORLOP_INVALID,
                              "orlop cannot use a user with `%s`: give it a token, a tokenFile or "
                              "a client-certificate",
                              unsupported[i]);
    }
    const char *token_file = json_text_of(user->fields, "tokenFile");
    orlop_status status =
        text_empty(token_file)
            ? copy_text(call, user, "token", &credentials->token)
            : credential_read(call, user->folder, token_file, &credentials->token);
    if (status == ORLOP_OK)
        status = load_pem(call, user, "client-certificate", &credentials->certificate);
    if (status == ORLOP_OK)
        status = load_pem(call, user, "client-key", &credentials->key);
    if (status == ORLOP_OK && !credentials->certificate != !credentials->key)
        return orlop_fail(call, ORLOP_INVALID, "give both client-certificate and client-key");
    return status;
}

orlop_status kubeconfig_load(struct orlop_call *call, const struct credential_source *source,
                             struct credentials *credentials)
{
    json_auto_t *files = json_array();
    orlop_status status = read_files(call, source->kubeconfig, files);
    const char *name = source->context;
    for (size_t i = 0; !name && i < json_array_size(files); i++)
        name = text_or(json_text_at(json_array_get(files, i), "config.current-context"), NULL);

    struct entry context = {0};
    struct entry entry = {0};
    if (status == ORLOP_OK)
        status = find(call, files, "context", name, &context);
    if (status == ORLOP_OK)
        status = find(call, files, "cluster", json_text_of(context.fields, "cluster"), &entry);
    if (status == ORLOP_OK)
        status = load_cluster(call, &entry, credentials);
    if (status == ORLOP_OK && !text_replace(&credentials->context, name))
        status = orlop_fail(call, ORLOP_FINAL, "out of memory");
    const char *user = json_text_of(context.fields, "user");
    if (status != ORLOP_OK || text_empty(user))
        return status;
    status = find(call, files, "user", user, &entry);
    return status == ORLOP_OK ? load_user(call, &entry, credentials) : status;
}
