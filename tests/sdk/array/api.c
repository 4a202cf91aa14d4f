/* The requests that sdk/examples/README.md lists. */
#include "array.h"

#include <spawn.h>
#include <sys/random.h>
#include <sys/wait.h>

#define POOL_BYTES (100 * (json_int_t)GIB)
#define UNIT ((json_int_t)MIB)

int api_refuse(json_t **reply, int code, const char *cause)
{
    *reply = json_pack("{s:s}", "error", cause);
    return code;
}

static json_int_t free_bytes(const struct array *array)
{
    json_int_t bytes = POOL_BYTES;
    const char *name = NULL;
    json_t *disk = NULL;
    json_object_foreach (array->disks, name, disk)
        bytes -= json_integer_at(disk, "bytes", 0);
    return bytes;
}

/* Replaces the file KIND/NAME in one step, by a copy of `from` that has this size. */
static bool make_file(const char *kind, const char *name, const char *from_kind, const char *from,
                      json_int_t bytes)
{
    AUTO_FREE char *path = text_format("%s/%s", kind, name);
    AUTO_FREE char *source = from ? text_format("%s/%s", from_kind, from) : strdup("/dev/null");
    char *words[] = {(char[]){"cp"}, source, (char[]){"new"}, NULL};
    pid_t child = 0;
    int ending = -1;
    return path && source && posix_spawnp(&child, *words, NULL, NULL, words, environ) == 0 &&
           waitpid(child, &ending, 0) == child && ending == 0 && truncate("new", bytes) == 0 &&
           rename("new", path) == 0;
}

static int serve_snapshot(struct array *array, const char *method, const char *name, json_t *body,
                          json_t **reply)
{
    json_t *snapshot = json_object_get(array->snapshots, name);
    if (!snapshot && text_equal(method, "PUT")) {
        const char *source = text_or(json_text_at(body, "disk"), "");
        json_int_t bytes = json_integer_at(json_object_get(array->disks, source), "bytes", 0);
        if (!bytes)
            return api_refuse(reply, 404, "there is no such disk");
        if (!make_file("snapshots", name, "disks", source, bytes))
            return api_refuse(reply, 500, "cannot make the snapshot");
        snapshot = json_pack("{s:s, s:I}", "name", name, "bytes", bytes);
        json_object_set_new(array->snapshots, name, snapshot);
    }
    if (!snapshot)
        return api_refuse(reply, 404, "there is no such snapshot");
    *reply = json_incref(snapshot);
    if (text_equal(method, "PATCH"))
        json_object_set(snapshot, "label", json_object_get(body, "label"));
    AUTO_FREE char *path = text_format("snapshots/%s", name);
    if (text_equal(method, "DELETE") && path) {
        unlink(path);
        json_object_del(array->snapshots, name);
    }
    return 200;
}

static int refuse_for(json_t **reply, const char *cause, const char *node)
{
    AUTO_FREE char *text = text_format("%s %s", cause, node);
    return api_refuse(reply, 409, text_or(text, cause));
}

static bool is_connected(json_t *host)
{
    return json_integer_at(host, "connections", 0) > 0;
}

static const char *connected_node(json_t *disk)
{
    const char *node = NULL;
    json_t *host = NULL;
    json_object_foreach (json_object_get(disk, "hosts"), node, host) {
        if (is_connected(host))
            return node;
    }
    return NULL;
}

static int publish(struct array *array, json_t *disk, const char *node, json_t *body,
                   json_t **reply)
{
    json_t *hosts = json_object_get(disk, "hosts");
    bool shared = json_is_true(json_object_get(body, "shared"));
    bool read_only = json_is_true(json_object_get(body, "readOnly"));
    const char *other = NULL;
    json_t *host = NULL;
    json_object_foreach (hosts, other, host) {
        if (!text_equal(other, node) && !is_on("lax-publish") &&
            !(shared && json_is_true(json_object_get(host, "shared"))))
            return refuse_for(reply, "the disk is published to", other);
    }
    host = json_object_get(hosts, node);
    if (host && (json_is_true(json_object_get(host, "shared")) != shared ||
                 json_is_true(json_object_get(host, "readOnly")) != read_only))
        return api_refuse(reply, 412, "the node has the disk on other terms");
    if (!host) {
        char export[64];
        snprintf(export, sizeof(export), "%s-%u", json_text_at(disk, "serial"),
                 is_on("reuse-exports") ? (unsigned)text_hash(node) : ++array->last_export);
        host = json_pack("{s:O, s:s, s:s, s:b, s:b, s:i}", "disk", json_object_get(disk, "name"),
                         "portal", array->portal, "export", export, "shared", shared, "readOnly",
                         read_only, "connections", 0);
        json_object_set_new(hosts, node, host);
        json_object_set(array->exports, export, host);
    }
    *reply = json_incref(host);
    return 200;
}

static int act(struct array *array, json_t *disk, const char *action, json_t *body, json_t **reply)
{
    json_t *hosts = json_object_get(disk, "hosts");
    const char *node = text_or(json_text_at(body, "node"), "");
    json_t *host = json_object_get(hosts, node);
    bool fences = text_equal(action, "fence");
    if (text_equal(action, "use"))
        return json_object_set_new(disk, "used", json_true()) == 0 ? 200 : 500;
    if (text_equal(action, "publish"))
        return publish(array, disk, node, body, reply);
    if (!fences && !text_equal(action, "unpublish"))
        return api_refuse(reply, 400, "there is no such action");
    if (fences && is_on("no-fence"))
        return api_refuse(reply, 501, "it has no licence for fencing");
    if (fences && is_on("fail-fence"))
        return api_refuse(reply, 503, "it cannot fence just now");
    if (!fences && is_connected(host))
        return refuse_for(reply, "the disk is still connected to", node);
    if (host && !(fences && is_on("pretend-fence")))
        json_object_del(array->exports, json_text_at(host, "export"));
    json_object_del(hosts, node);
    return 200;
}

/* Gives the size that the request asks for in whole units, and never less than `now`. */
static int choose_size(const struct array *array, json_t *body, json_int_t now, json_int_t *bytes,
                       json_t **reply)
{
    *bytes = MAX(json_integer_at(body, "bytes", 0), MAX(now, 1));
    if (*bytes - now > free_bytes(array)) {
        AUTO_FREE char *text = text_format("only %lldMi are free", free_bytes(array) / UNIT);
        return api_refuse(reply, 507, text_or(text, "it is full"));
    }
    *bytes = (*bytes + UNIT - 1) / UNIT * UNIT;
    const char *snapshot = json_text_at(body, "snapshot");
    return snapshot && !json_object_get(array->snapshots, snapshot)
               ? api_refuse(reply, 404, "there is no such snapshot")
               : 200;
}

static int make_disk(struct array *array, const char *name, json_t *body, json_t **reply)
{
    const char *snapshot = json_text_at(body, "snapshot");
    json_int_t bytes = 0;
    unsigned long long number = 0;
    int code = choose_size(array, body, 0, &bytes, reply);
    if (code != 200)
        return code;
    if (getrandom(&number, sizeof(number), 0) < 0 ||
        !make_file("disks", name, "snapshots", snapshot, bytes))
        return api_refuse(reply, 500, "cannot make the disk");
    char serial[17];
    snprintf(serial, sizeof(serial), "%016llx", number);
    json_object_set_new(array->disks, name,
                        json_pack("{s:s, s:s, s:I, s:s, s:b, s:i, s:i, s:{}}", "name", name,
                                  "serial", serial, "bytes", bytes, "label",
                                  text_or(json_text_at(body, "label"), ""), "used",
                                  snapshot != NULL, "iops", 0, "ready", 40, "hosts"));
    return 200;
}

static int change_disk(struct array *array, json_t *disk, const char *path, json_t *body,
                       json_t **reply)
{
    const char *snapshot = json_text_at(body, "snapshot");
    json_int_t bytes = 0;
    int code = choose_size(array, body, json_integer_at(disk, "bytes", 0), &bytes, reply);
    if (code != 200)
        return code;
    if (snapshot && connected_node(disk))
        return refuse_for(reply, "the disk is connected to", connected_node(disk));
    if (snapshot ? !make_file("disks", json_text_at(disk, "name"), "snapshots", snapshot, bytes)
                 : truncate(path, bytes) < 0)
        return api_refuse(reply, 500, "cannot change the disk");
    json_object_set_new(disk, "bytes", json_integer(bytes));
    if (json_object_get(body, "label"))
        json_object_set(disk, "label", json_object_get(body, "label"));
    if (json_object_get(body, "iops"))
        json_object_set(disk, "iops", json_object_get(body, "iops"));
    return 200;
}

static int remove_disk(struct array *array, json_t *disk, const char *path, json_t **reply)
{
    if (connected_node(disk))
        return refuse_for(reply, "the disk is connected to", connected_node(disk));
    const char *node = NULL;
    json_t *host = NULL;
    json_object_foreach (json_object_get(disk, "hosts"), node, host)
        json_object_del(array->exports, json_text_at(host, "export"));
    unlink(path);
    json_object_del(array->disks, strchr(path, '/') + 1);
    return 200;
}

static json_t *refreshed(json_t *disk)
{
    if (json_object_get(disk, "ready") && !is_on("preparing"))
        json_object_set_new(disk, "ready", json_integer(100));
    return disk;
}

static int serve_disk(struct array *array, const char *method, const char *name, const char *action,
                      json_t *body, json_t **reply)
{
    int code = 200;
    if (text_equal(method, "PUT") && !json_object_get(array->disks, name))
        code = make_disk(array, name, body, reply);
    if (code != 200)
        return code;
    json_auto_t *disk = json_incref(refreshed(json_object_get(array->disks, name)));
    AUTO_FREE char *path = text_format("disks/%s", name);
    if (!disk || !path)
        return api_refuse(reply, 404, "there is no such disk");
    if (text_equal(method, "POST"))
        code = act(array, disk, action, body, reply);
    else if (text_equal(method, "PATCH"))
        code = change_disk(array, disk, path, body, reply);
    else if (text_equal(method, "DELETE"))
        code = remove_disk(array, disk, path, reply);
    if (!*reply)
        *reply = json_incref(disk);
    return code;
}

int api_serve(struct array *array, const char *method, const char *kind, const char *name,
              const char *action, json_t *body, json_t **reply)
{
    bool snapshots = text_equal(kind, "snapshots");
    if (text_equal(kind, "pool")) {
        *reply = json_pack("{s:I, s:I}", "bytes", POOL_BYTES, "free", free_bytes(array));
        return 200;
    }
    if ((!snapshots && !text_equal(kind, "disks")) || (name && (!*name || *name == '.')))
        return api_refuse(reply, 400, "there is no such path");
    if (name)
        return snapshots ? serve_snapshot(array, method, name, body, reply)
                         : serve_disk(array, method, name, action, body, reply);
    *reply = json_array();
    json_t *all = snapshots ? array->snapshots : array->disks;
    json_t *one = NULL;
    json_object_foreach (all, name, one)
        json_array_append(*reply, refreshed(one));
    return 200;
}
