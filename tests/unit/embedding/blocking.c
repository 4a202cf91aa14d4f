/* The blocking calls, from each kind of thread, and while the agent stops or is freed. Mounts need
 * root, and are in tests/e2e/embedding.bats. */
#include "support/base/text.h"
#include "support/testing.h"

#include <ftw.h>
#include <orlop/agent.h>
#include <orlop/blocking.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#define THREADS 4
#define CLASS                                                                                      \
    "{\"apiVersion\":\"storage.k8s.io/v1\",\"kind\":\"StorageClass\","                             \
    "\"metadata\":{\"name\":\"own\"},\"provisioner\":\"csi.orlop.io\"}"

static const struct orlop_pair own_type[] = {{"type", "own"}, {0}};

static char folder[256];
static struct orlop_agent *agent;
static const struct orlop_client *client;
static struct orlop_blocking *calls;
/* The `create` of the volume "held" posts the first, and then waits for the second. */
static sem_t entered;
static sem_t may_return;

static void await(sem_t *semaphore)
{
    ck_assert_int_eq(TEMP_FAILURE_RETRY(sem_wait(semaphore)), 0);
}

static orlop_status own_create(UNUSED void *instance, struct orlop_call *call,
                               const struct orlop_volume_create *request,
                               struct orlop_volume_result *result)
{
    if (text_equal(request->name, "held")) {
        sem_post(&entered);
        await(&may_return);
    }
    if (request->bytes > GIB)
        return orlop_fail(call, ORLOP_NO_SPACE, "only 1Gi is free");
    result->handle = orlop_format(call, "%s", request->name);
    result->bytes = request->bytes;
    return ORLOP_OK;
}

static orlop_status own_destroy(UNUSED void *instance, UNUSED struct orlop_call *call,
                                UNUSED const struct orlop_volume *volume)
{
    return ORLOP_OK;
}

static orlop_status own_attach(UNUSED void *instance, struct orlop_call *call,
                               UNUSED const struct orlop_volume *volume,
                               UNUSED struct orlop_volume_attached *result)
{
    return orlop_fail(call, ORLOP_UNSUPPORTED, "these volumes hold nothing");
}

static orlop_status own_expand(UNUSED void *instance, UNUSED struct orlop_call *call,
                               UNUSED const struct orlop_volume *volume,
                               const struct orlop_volume_size *wanted,
                               struct orlop_volume_size *result)
{
    result->bytes = wanted->bytes;
    return ORLOP_OK;
}

static orlop_status own_capacity(UNUSED void *instance, UNUSED struct orlop_call *call,
                                 UNUSED const struct orlop_volume_spec *spec,
                                 struct orlop_capacity *result)
{
    result->total_bytes = result->available_bytes = GIB;
    return ORLOP_OK;
}

static const struct orlop_volume_ops own_ops = {.size = sizeof(own_ops),
                                                .form = ORLOP_FORM_DIRECTORY,
                                                .create = own_create,
                                                .destroy = own_destroy,
                                                .attach = own_attach,
                                                .expand = own_expand,
                                                .capacity = own_capacity};
static const struct orlop_plugin own_plugin = {
    ORLOP_PLUGIN_HEADER, .name = "own", .threads = ORLOP_THREADS_CONCURRENT, .volume = &own_ops};

static void begin(void)
{
    sem_init(&entered, 0, 0);
    sem_init(&may_return, 0, 0);
    snprintf(folder, sizeof(folder), "%s/blocking.XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    agent = orlop_agent_new(NULL, NULL);
    ck_assert(agent && mkdtemp(folder));
    ck_assert_msg(orlop_agent_set(agent, "state_dir", folder) == ORLOP_OK &&
                      orlop_agent_add_plugin(agent, &own_plugin) == ORLOP_OK &&
                      orlop_agent_start(agent, NULL, NULL) == ORLOP_OK,
                  "%s", orlop_agent_error(agent));
    client = orlop_agent_client(agent, "host");
    calls = orlop_blocking_new(client);
    ck_assert_ptr_nonnull(calls);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

static void end(void)
{
    orlop_agent_free(TAKE(agent));
    orlop_blocking_free(TAKE(calls));
    ck_assert_int_eq(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT), 0);
}

static orlop_status create(const char *name, uint64_t bytes, const struct orlop_reply **reply)
{
    const struct orlop_volume_request request = {
        .size = sizeof(request), .name = name, .bytes = bytes, .parameters = own_type};
    return orlop_blocking_volume_create(calls, &request, reply);
}

struct thread {
    orlop_status (*function)(unsigned number);
    unsigned number;
    orlop_status status;
    pthread_t id;
};

static void *thread_main(void *data)
{
    struct thread *thread = data;
    thread->status = thread->function(thread->number);
    return NULL;
}

static void spawn(struct thread *thread, orlop_status (*function)(unsigned), unsigned number)
{
    *thread = (struct thread){.function = function, .number = number};
    ck_assert_int_eq(pthread_create(&thread->id, NULL, thread_main, thread), 0);
}

static orlop_status join(struct thread *thread)
{
    ck_assert_int_eq(pthread_join(thread->id, NULL), 0);
    return thread->status;
}

static orlop_status in_new_thread(orlop_status (*function)(unsigned))
{
    struct thread thread;
    spawn(&thread, function, 0);
    return join(&thread);
}

static orlop_status run_agent(UNUSED unsigned number)
{
    return orlop_agent_run(agent);
}

static void dispatch_once(void)
{
    /* With a timeout, since the callers wait for other threads too. */
    poll(&(struct pollfd){.fd = orlop_agent_fd(agent), .events = POLLIN}, 1, 10);
    ck_assert_int_eq(orlop_agent_dispatch(agent), ORLOP_OK);
}

static orlop_status look_for_nothing(UNUSED unsigned number)
{
    return orlop_blocking_volume_get(calls, "nothing", NULL);
}

static orlop_status create_held(UNUSED unsigned number)
{
    return create("held", MIB, NULL);
}

/* Makes, grows and destroys a volume, and sees that each reply is about that one. */
static orlop_status use_a_volume(unsigned number)
{
    AUTO_FREE char *name = text_format("volume-%u", number);
    const struct orlop_reply *reply = NULL;
    orlop_status status = create(name, MIB, &reply);
    ck_assert(status != ORLOP_OK || text_equal(reply->volume->id, name));
    orlop_reply_free(TAKE(reply));
    if (status == ORLOP_OK)
        status =
            orlop_blocking_volume_grow(calls, name, (2 + number) * MIB, ORLOP_GROW_STORAGE, &reply);
    ck_assert(status != ORLOP_OK || reply->volume->bytes == (2 + number) * MIB);
    orlop_reply_free(reply);
    return status == ORLOP_OK ? orlop_blocking_volume_destroy(calls, name, NULL) : status;
}

START_TEST(one_thread_needs_no_loop_and_its_replies_outlast_the_agent)
{
    begin();
    const struct orlop_reply *made = NULL;
    const struct orlop_reply *refused = NULL;
    const struct orlop_reply *invalid = NULL;
    const struct orlop_reply *found = NULL;
    const struct orlop_reply *room = NULL;
    const struct orlop_reply *class = NULL;
    ck_assert_int_eq(create("data", MIB, &made), ORLOP_OK);
    ck_assert_int_eq(create("huge", 2 * GIB, &refused), ORLOP_NO_SPACE);
    ck_assert_int_eq(create("", MIB, &invalid), ORLOP_INVALID);
    ck_assert_int_eq(orlop_blocking_volume_grow(calls, "data", 2 * MIB, ORLOP_GROW_STORAGE, NULL),
                     ORLOP_OK);
    ck_assert_int_eq(orlop_blocking_volume_get(calls, "data", &found), ORLOP_OK);
    ck_assert_int_eq(orlop_blocking_volume_get(calls, NULL, NULL), ORLOP_NOT_FOUND);
    ck_assert_int_eq(orlop_blocking_volume_room(calls, NULL, own_type, &room), ORLOP_OK);
    ck_assert_int_eq(orlop_blocking_volume_destroy(calls, "data", NULL), ORLOP_OK);
    ck_assert_int_eq(orlop_blocking_volume_get(calls, "data", NULL), ORLOP_NOT_FOUND);
    const struct orlop_object_request request = {
        .size = sizeof(request), .verb = ORLOP_VERB_CREATE, .kind = "StorageClass", .json = CLASS};
    ck_assert_int_eq(orlop_blocking_object_request(calls, &request, &class), ORLOP_OK);
    ck_assert_int_eq(orlop_blocking_object_request(calls, &request, NULL), ORLOP_EXISTS);
    end();

    ck_assert_str_eq(made->message, "");
    ck_assert_str_eq(made->volume->creator, "host");
    ck_assert_uint_eq(made->volume->bytes, MIB);
    ck_assert_contains(refused->message, "only 1Gi is free");
    ck_assert_contains(invalid->message, "name");
    ck_assert_uint_eq(found->volume->bytes, 2 * MIB);
    ck_assert_uint_eq(room->capacity->available_bytes, GIB);
    ck_assert_contains(class->json, "resourceVersion");
    const struct orlop_reply *replies[] = {made, refused, invalid, found, room, class};
    for (size_t i = 0; i < ARRAY_SIZE(replies); i++)
        orlop_reply_free(replies[i]);
}
END_TEST

/* The first thread's call may come before or after the new loop thread has taken over. */
START_TEST(a_list_takes_selectors)
{
    begin();
    struct orlop_object_request request = {
        .size = sizeof(request), .verb = ORLOP_VERB_CREATE, .kind = "StorageClass"};
    request.json = "{\"metadata\": {\"name\": \"marked\", \"labels\": {\"a\": \"b\"}}, "
                   "\"provisioner\": \"x\"}";
    ck_assert_int_eq(orlop_blocking_object_request(calls, &request, NULL), ORLOP_OK);
    request.json = "{\"metadata\": {\"name\": \"bare\"}, \"provisioner\": \"x\"}";
    ck_assert_int_eq(orlop_blocking_object_request(calls, &request, NULL), ORLOP_OK);

    const struct orlop_object_request lists[] = {
        {sizeof(request), ORLOP_VERB_LIST, .kind = "StorageClass", .label_selector = "a=b"},
        {sizeof(request), ORLOP_VERB_LIST, .kind = "StorageClass",
         .field_selector = "metadata.name=marked"}};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        const struct orlop_reply *reply = NULL;
        ck_assert_int_eq(orlop_blocking_object_request(calls, &lists[i], &reply), ORLOP_OK);
        ck_assert_contains(reply->json, "marked");
        ck_assert_ptr_null(strstr(reply->json, "bare"));
        orlop_reply_free(reply);
    }
    end();
}
END_TEST

START_TEST(a_volume_with_no_claim_takes_no_limit_for_growth)
{
    begin();
    const struct orlop_pair parameters[] = {{"type", "own"}, {"growLimit", "1Gi"}, {0}};
    const struct orlop_volume_request request = {
        .size = sizeof(request), .name = "data", .bytes = MIB, .parameters = parameters};
    const struct orlop_reply *reply = NULL;
    ck_assert_int_eq(orlop_blocking_volume_create(calls, &request, &reply), ORLOP_UNSUPPORTED);
    ck_assert_contains(reply->message, "growLimit works only for a claim");
    orlop_reply_free(reply);
    ck_assert_int_eq(orlop_blocking_volume_get(calls, "data", NULL), ORLOP_NOT_FOUND);
    end();
}
END_TEST

START_TEST(threads_share_a_handle_while_another_takes_the_loop_over)
{
    for (unsigned round = 0; round < 5; round++) {
        begin();
        struct thread users[THREADS];
        struct thread loop;
        for (unsigned i = 0; i < THREADS; i++)
            spawn(&users[i], use_a_volume, i);
        spawn(&loop, run_agent, 0);
        ck_assert_int_eq(use_a_volume(THREADS), ORLOP_OK);
        for (unsigned i = 0; i < THREADS; i++)
            ck_assert_int_eq(join(&users[i]), ORLOP_OK);
        orlop_agent_stop(agent);
        ck_assert_int_eq(join(&loop), ORLOP_OK);
        end();
    }
}
END_TEST

static void call_from_callback(void *status)
{
    *(orlop_status *)status = look_for_nothing(0);
}

START_TEST(a_call_from_a_callback_is_refused)
{
    begin();
    orlop_status inner = ORLOP_OK;
    ck_assert_int_eq(orlop_agent_post(agent, call_from_callback, &inner), ORLOP_OK);
    ck_assert_int_eq(look_for_nothing(0), ORLOP_NOT_FOUND);
    ck_assert_int_eq(inner, ORLOP_INVALID);
    end();
}
END_TEST

static orlop_status stop_when_held(UNUSED unsigned number)
{
    await(&entered);
    orlop_agent_stop(agent);
    return ORLOP_OK;
}

START_TEST(a_stop_cancels_other_threads_calls_until_the_loop_runs_again)
{
    begin();
    struct thread caller;
    struct thread stopper;
    spawn(&caller, create_held, 0);
    spawn(&stopper, stop_when_held, 0);
    ck_assert_int_eq(orlop_agent_run(agent), ORLOP_OK);
    join(&stopper);
    ck_assert_int_eq(join(&caller), ORLOP_CANCELLED);
    ck_assert_int_eq(in_new_thread(look_for_nothing), ORLOP_CANCELLED);

    /* The loop thread can still tidy up, and the cancelled request goes on. */
    sem_post(&may_return);
    while (orlop_blocking_volume_get(calls, "held", NULL) == ORLOP_NOT_FOUND)
        usleep(1000);
    ck_assert_int_eq(orlop_blocking_volume_destroy(calls, "held", NULL), ORLOP_OK);

    dispatch_once();
    spawn(&caller, use_a_volume, 0);
    while (pthread_tryjoin_np(caller.id, NULL) != 0)
        dispatch_once();
    ck_assert_int_eq(caller.status, ORLOP_OK);
    end();
}
END_TEST

START_TEST(a_stop_ends_a_call_on_the_loop_thread_and_is_not_lost)
{
    begin();
    struct thread stopper;
    spawn(&stopper, stop_when_held, 0);
    ck_assert_int_eq(create_held(0), ORLOP_CANCELLED);
    join(&stopper);
    ck_assert_int_eq(look_for_nothing(0), ORLOP_CANCELLED);
    ck_assert_int_eq(orlop_agent_run(agent), ORLOP_OK);
    ck_assert_int_eq(look_for_nothing(0), ORLOP_NOT_FOUND);
    sem_post(&may_return);
    end();
}
END_TEST

/* The plugin's call ends only after the blocking one has, so `free` must cancel before it waits. */
static orlop_status create_held_then_let_go(unsigned number)
{
    orlop_status status = create_held(number);
    sem_post(&may_return);
    return status;
}

static orlop_status free_when_held(UNUSED unsigned number)
{
    await(&entered);
    orlop_agent_free(TAKE(agent));
    return ORLOP_OK;
}

START_TEST(free_cancels_a_waiting_call_and_every_later_one)
{
    begin();
    struct thread caller;
    spawn(&caller, create_held_then_let_go, 0);
    while (sem_trywait(&entered) != 0)
        dispatch_once();
    orlop_agent_free(TAKE(agent));
    ck_assert_int_eq(join(&caller), ORLOP_CANCELLED);

    const struct orlop_reply *reply = NULL;
    ck_assert_int_eq(create("late", MIB, &reply), ORLOP_CANCELLED);
    ck_assert_contains(reply->message, "freed");
    orlop_reply_free(reply);
    ck_assert_int_eq(in_new_thread(look_for_nothing), ORLOP_CANCELLED);
    end();
}
END_TEST

START_TEST(free_from_another_thread_ends_a_call_that_runs_the_loop)
{
    begin();
    struct thread freer;
    spawn(&freer, free_when_held, 0);
    ck_assert_int_eq(create_held_then_let_go(0), ORLOP_CANCELLED);
    join(&freer);
    end();
}
END_TEST

static atomic_uint answers;

static orlop_status call_until_cancelled(unsigned number)
{
    orlop_status status = ORLOP_OK;
    for (; status == ORLOP_OK || status == ORLOP_NOT_FOUND; answers++)
        status = number % 2 ? use_a_volume(number) : look_for_nothing(number);
    return status;
}

START_TEST(free_may_come_at_any_point_of_many_calls)
{
    for (unsigned round = 0; round < 10; round++) {
        begin();
        answers = 0;
        struct thread users[THREADS];
        for (unsigned i = 0; i < THREADS; i++)
            spawn(&users[i], call_until_cancelled, i);
        while (answers < round * 10)
            dispatch_once();
        orlop_agent_free(TAKE(agent));
        for (unsigned i = 0; i < THREADS; i++)
            ck_assert_int_eq(join(&users[i]), ORLOP_CANCELLED);
        end();
    }
}
END_TEST

START_TEST(an_agent_that_is_not_started_gives_no_handle)
{
    agent = orlop_agent_new(NULL, NULL);
    ck_assert_int_eq(orlop_agent_check(agent), ORLOP_OK);
    ck_assert_ptr_null(orlop_blocking_new(orlop_agent_client(agent, "host")));
    ck_assert_contains(orlop_agent_error(agent), "started");
    orlop_agent_free(TAKE(agent));
}
END_TEST

START_TEST(each_status_has_its_own_text)
{
    const char *unknown = orlop_status_text(-1);
    ck_assert_str_eq(unknown, "unknown status");
    ck_assert_str_eq(orlop_status_text(ORLOP_NOT_FOUND), "not found");
    for (orlop_status status = ORLOP_OK; status <= ORLOP_CANCELLED; status += 10) {
        ck_assert_str_ne(orlop_status_text(status), unknown);
        for (orlop_status other = ORLOP_OK; other < status; other += 10)
            ck_assert_str_ne(orlop_status_text(status), orlop_status_text(other));
    }
}
END_TEST

TEST_SUITE("blocking", one_thread_needs_no_loop_and_its_replies_outlast_the_agent,
           a_list_takes_selectors, a_volume_with_no_claim_takes_no_limit_for_growth,
           threads_share_a_handle_while_another_takes_the_loop_over,
           a_call_from_a_callback_is_refused,
           a_stop_cancels_other_threads_calls_until_the_loop_runs_again,
           a_stop_ends_a_call_on_the_loop_thread_and_is_not_lost,
           free_cancels_a_waiting_call_and_every_later_one,
           free_from_another_thread_ends_a_call_that_runs_the_loop,
           free_may_come_at_any_point_of_many_calls, an_agent_that_is_not_started_gives_no_handle,
           each_status_has_its_own_text)
