#include "delivery.h"

#include "protocol.h"
#include "support/base/file.h"
#include "support/base/helper.h"
#include "support/base/text.h"

#include <sys/mman.h>

static void finish(struct delivery *delivery, const char *problem)
{
    const struct orlop_api *api = delivery->client->api;
    api->io_free(TAKE(delivery->io));
    api->timer_free(TAKE(delivery->deadline));
    /* This ends the process, if it still runs. */
    cleanup_close(&delivery->answer_fd);
    free(TAKE(delivery->message));
    delivery->done(delivery->data, problem);
}

static void on_answer(void *data, int32_t fd, UNUSED uint32_t events)
{
    char answer[MOST_ANSWER_BYTES + 1] = "";
    if (read(fd, answer, MOST_ANSWER_BYTES) < 0 && errno == EAGAIN)
        return;
    text_make_utf8(answer);
    finish(data, text_equal(answer, DELIVERED)
                     ? NULL
                     : text_or(answer, SENDER_PROGRAM " ended without an answer"));
}

static void on_deadline(void *data)
{
    struct delivery *delivery = data;
    char problem[80];
    snprintf(problem, sizeof(problem), "the receiver did not answer within %gs",
             (double)delivery->timeout / (double)ORLOP_SECOND);
    finish(delivery, problem);
}

/* On a worker, as loading the program takes a while. */
static orlop_status launch(void *data, struct orlop_call *call)
{
    struct delivery *delivery = data;
    int ends[2];
    AUTO_CLOSE int file = memfd_create("message", MFD_CLOEXEC);
    if (file < 0 || !file_write_all(file, delivery->message, strlen(delivery->message)) ||
        !file_write_all(file, "\n", 1) || lseek(file, 0, SEEK_SET) < 0 ||
        pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot prepare the message: %m");
    delivery->answer_fd = ends[0];
    AUTO_CLOSE int write_end = ends[1];
    if (!helper_start(delivery->arguments, (const int[]){write_end, file, -1}))
        return orlop_fail(call, ORLOP_FINAL, "cannot run %s: %m", delivery->arguments[0]);
    return ORLOP_OK;
}

static void on_launched(void *data, const struct orlop_reply *reply)
{
    struct delivery *delivery = data;
    const struct orlop_client *client = delivery->client;
    if (reply->status != ORLOP_OK || !delivery->deadline) {
        finish(delivery, text_or(reply->message, "the agent is stopping"));
        return;
    }
    client->api->timer_set(delivery->deadline, delivery->timeout);
    delivery->io =
        client->api->io_new(client, delivery->answer_fd, ORLOP_IO_READ, on_answer, delivery);
    if (!delivery->io)
        finish(delivery, client->api->error(client));
}

void delivery_start(struct delivery *delivery, char *message)
{
    const struct orlop_client *client = delivery->client;
    delivery->message = message;
    delivery->answer_fd = -1;
    delivery->deadline = client->api->timer_new(client, on_deadline, delivery);
    if (!message || !delivery->deadline)
        finish(delivery, "out of memory");
    else if (client->api->task(client, launch, on_launched, delivery) != ORLOP_OK)
        finish(delivery, client->api->error(client));
}

void delivery_cancel(struct delivery *delivery)
{
    if (delivery->io)
        finish(delivery, "the agent is stopping");
    /* The worker still has it. Without its timer, on_launched() finishes it. */
    else if (delivery->message)
        delivery->client->api->timer_free(TAKE(delivery->deadline));
}
