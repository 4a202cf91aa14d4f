#include "autogrow.h"

#include "support/base/file.h"
#include "support/base/helper.h"
#include "support/base/text.h"
#include "support/time/clock.h"

#include <signal.h>
#include <sys/socket.h>

/* The gate is told again once the space differs by this much. */
#define NOTABLE_CHANGE (16 * MIB)
/* So much taken with no call at the gate shows a writer that it cannot see. */
#define UNSEEN_BYTES (32 * MIB)
#define BYPASS_MEMORY (60 * ORLOP_SECOND)

struct gate {
    struct autogrow *autogrow;
    struct volume *volume;
    int fd;
    struct orlop_io *io;
    struct gate_report report;
    /* What it was last told. */
    struct gate_room room;
    /* The most space that was measured since it last let a call through, or 0. */
    uint64_t quiet_space;
    /* It has sent no report since it was told to ask; and since the watchdog asked for one. */
    bool is_awaited;
    bool is_suspect;
    /* The sample that it waits for, or NULL. */
    struct measuring *measuring;
};

struct measuring {
    /* NULL if the gate has ended meanwhile. */
    struct gate *gate;
    uint64_t ticket;
};

static void gate_end(struct volume *volume)
{
    AUTO_FREE struct gate *gate = TAKE(volume->holding.gate);
    if (!gate)
        return;
    if (gate->measuring)
        gate->measuring->gate = NULL;
    gate->autogrow->api->io_free(gate->io);
    close(gate->fd);
}

void holder_reset(struct volume *volume)
{
    gate_end(volume);
    free(TAKE(volume->holding.problem));
    volume->holding.is_hopeless = false;
}

static void warn(const struct autogrow *autogrow, const struct volume *volume, const char *reason,
                 const char *message)
{
    const struct claim *claim = volume_claim(autogrow, volume);
    if (claim && message)
        claim_event(autogrow, claim, ORLOP_EVENT_WARNING, reason, message);
}

static void give_up(struct autogrow *autogrow, struct volume *volume, bool is_hopeless,
                    const char *problem)
{
    struct holding *holding = &volume->holding;
    gate_end(volume);
    holding->is_hopeless = is_hopeless;
    if (text_equal(holding->problem, problem) || !text_replace(&holding->problem, problem))
        return;
    AUTO_FREE char *message =
        text_format("Its writers are not held, so it grows ahead of them instead: %s", problem);
    warn(autogrow, volume, "HoldingUnavailable", message);
}

/* A failure shows at the next read, or to the watchdog. */
static void send_order(struct gate *gate, enum order_type type)
{
    const struct gate_order order = {type, gate->room};
    send(gate->fd, &order, sizeof(order), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static uint64_t possible_gain(const struct gate *gate)
{
    const struct volume *volume = gate->volume;
    const struct claim *claim = volume_claim(gate->autogrow, volume);
    return claim ? grower_possible_gain(volume, claim) : 0;
}

static bool is_growing(const struct gate *gate)
{
    const struct claim *claim = volume_claim(gate->autogrow, gate->volume);
    return claim && volume_is_growing(gate->volume, claim);
}

static void on_sampled(void *data, const struct orlop_sample *sample)
{
    const struct measuring *measuring = data;
    struct gate *gate = measuring->gate;
    if (!gate || !sample->usage)
        return;
    struct volume *volume = gate->volume;
    gate->room.ticket = measuring->ticket;
    gate->room.space = sample->usage->available_bytes;
    gate->room.gain = possible_gain(gate);
    /* A call that can never fit is about to be let through, and must cause no growth. */
    volume->holding.need =
        gate_can_reach(&gate->room, gate->report.largest) ? gate->report.need : 0;
    sampler_take(gate->autogrow, sample);
    volume->holding.need = 0;
    gate->room.inodes = decide_inode_room(&volume->history, volume->bytes);
    gate->quiet_space = MAX(gate->quiet_space, gate->room.space);
}

/* With no sample, as during a growth, the gate gets the old figures and asks again. */
static void on_measured(void *data, UNUSED const struct orlop_reply *reply)
{
    AUTO_FREE struct measuring *measuring = data;
    struct gate *gate = measuring->gate;
    if (!gate)
        return;
    gate->measuring = NULL;
    gate->room.gain = possible_gain(gate);
    gate->room.is_growing = is_growing(gate);
    send_order(gate, ORDER_ROOM);
}

static void measure(struct gate *gate)
{
    const struct autogrow *autogrow = gate->autogrow;
    const struct orlop_sample_request request = {.size = sizeof(request),
                                                 .subjects = ORLOP_SUBJECT_VOLUME,
                                                 .volumes =
                                                     (const char *const[]){gate->volume->id, NULL}};
    struct measuring *measuring = malloc(sizeof(*measuring));
    if (measuring)
        *measuring = (struct measuring){gate, gate->report.ticket};
    if (measuring && autogrow->api->sample(autogrow->client, &request, on_sampled, on_measured,
                                           measuring) == ORLOP_OK) {
        gate->measuring = measuring;
        return;
    }
    free(measuring);
    send_order(gate, ORDER_ROOM);
}

static void count_holds(const struct gate *gate)
{
    const struct hold_counts *added = &gate->report.counts;
    struct hold_counts *counts = &gate->volume->holding.counts;
    counts->holds += added->holds;
    counts->timeouts += added->timeouts;
    counts->time += added->time;
    counts->longest = MAX(counts->longest, added->longest);
    if (added->timeouts > 0)
        warn(gate->autogrow, gate->volume, "HoldTimedOut",
             "A writer was let go because the volume had not grown by hold_deadline. It may have "
             "run out of space");
}

static void on_report(void *data, int32_t fd, UNUSED uint32_t events)
{
    struct gate *gate = data;
    struct holding *holding = &gate->volume->holding;
    uint64_t last_ticket = gate->report.ticket;
    if (recv(fd, &gate->report, sizeof(gate->report), MSG_DONTWAIT) != sizeof(gate->report)) {
        give_up(gate->autogrow, gate->volume, false, GATE_PROGRAM " has ended");
        return;
    }
    gate->is_awaited = false;
    gate->is_suspect = false;
    count_holds(gate);
    if (gate->report.ticket != last_ticket || gate->report.is_owed || gate->room.gain == 0) {
        gate->quiet_space = 0;
    } else if (gate->quiet_space > gate->room.space + UNSEEN_BYTES) {
        holding->bypassed_until = clock_monotonic() + BYPASS_MEMORY;
        gate->quiet_space = 0;
    }
    if (gate->report.asks && !gate->measuring)
        measure(gate);
}

void holder_note_sample(const struct volume *volume)
{
    struct gate *gate = volume->holding.gate;
    if (!gate || gate->measuring || gate->is_awaited)
        return;
    const struct gate_room *told = &gate->room;
    uint64_t space = volume->history.space.available;
    uint64_t room = MIN(space, decide_inode_room(&volume->history, volume->bytes));
    if (MAX(space, told->space) - MIN(space, told->space) < NOTABLE_CHANGE &&
        (room < GATE_SHORT) == (MIN(told->space, told->inodes) < GATE_SHORT) &&
        possible_gain(gate) == told->gain && is_growing(gate) == told->is_growing)
        return;
    gate->is_awaited = true;
    send_order(gate, ORDER_ASK);
}

/* The gate comes before the mark, so that no event ever waits for the agent. Sets errno. */
static bool gate_start(struct autogrow *autogrow, struct volume *volume, int events_fd,
                       dev_t device)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    AUTO_CLOSE int own_fd = ends[0];
    AUTO_CLOSE int gate_fd = ends[1];
    char numbers[2][24];
    snprintf(numbers[0], sizeof(numbers[0]), "%ju", (uintmax_t)device);
    snprintf(numbers[1], sizeof(numbers[1]), "%jd", (intmax_t)autogrow->hold_deadline);
    char *arguments[] = {autogrow->gate_program, volume->path, numbers[0], numbers[1], NULL};
    AUTO_FREE struct gate *gate = calloc(1, sizeof(*gate));
    if (!gate || !helper_start(arguments, (const int[]){gate_fd, events_fd, -1}))
        return false;
    gate->io = autogrow->api->io_new(autogrow->client, own_fd, ORLOP_IO_READ, on_report, gate);
    if (!gate->io)
        return false;
    gate->autogrow = autogrow;
    gate->volume = volume;
    gate->fd = TAKE_FD(own_fd);
    volume->holding.gate = TAKE(gate);
    return true;
}

/* It runs on the loop thread, since the top folder of a mount is found without any I/O. */
static void hold(struct autogrow *autogrow, struct volume *volume)
{
    dev_t device = 0;
    AUTO_CLOSE int root_fd = mount_open_root(volume->path, O_PATH, &device);
    if (root_fd < 0)
        return;
    AUTO_CLOSE int events_fd = fanotify_init(FAN_CLASS_PRE_CONTENT | FAN_REPORT_TID |
                                                 FAN_UNLIMITED_MARKS | FAN_NONBLOCK | FAN_CLOEXEC,
                                             O_RDONLY | O_LARGEFILE | O_NOATIME | O_CLOEXEC);
    if (events_fd >= 0 && gate_start(autogrow, volume, events_fd, device) &&
        fanotify_mark(events_fd, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, FAN_PRE_ACCESS, root_fd,
                      ".") == 0) {
        free(TAKE(volume->holding.problem));
    } else if (errno == EINVAL || errno == ENOSYS) {
        give_up(autogrow, volume, true,
                "that needs Linux 6.14, built with CONFIG_FANOTIFY_ACCESS_PERMISSIONS");
    } else if (errno == EOPNOTSUPP) {
        give_up(autogrow, volume, true, "that needs xfs, btrfs or ext4");
    } else if (errno == EMFILE && events_fd < 0) {
        give_up(autogrow, volume, false, "raise the sysctl fs.fanotify.max_user_groups");
    } else {
        AUTO_FREE char *problem = text_format("cannot run %s: %m", autogrow->gate_program);
        give_up(autogrow, volume, false, problem);
    }
}

static void watch_gates(struct autogrow *autogrow)
{
    if (!autogrow->watchdog_is_set)
        autogrow->api->timer_set(autogrow->watchdog, autogrow->hold_deadline / 3);
    autogrow->watchdog_is_set = true;
}

static bool wants_gate(const struct autogrow *autogrow, const struct volume *volume)
{
    const struct claim *claim = volume_claim(autogrow, volume);
    return volume_is_watched(volume, claim) && claim->policy.hold;
}

void holder_sync(struct autogrow *autogrow, struct volume *volume)
{
    const struct holding *holding = &volume->holding;
    if (!wants_gate(autogrow, volume)) {
        holder_reset(volume);
        return;
    }
    if (holding->gate || holding->problem)
        return;
    const char *obstacle = autogrow->api->growth_obstacle(autogrow->client, volume->fs_type);
    if (volume->flags & ORLOP_INFO_DIRECTORY)
        give_up(autogrow, volume, true, "that needs a filesystem of the volume's own");
    else if (obstacle)
        give_up(autogrow, volume, true, obstacle);
    else
        hold(autogrow, volume);
    watch_gates(autogrow);
}

/* A gate that is stopped or hangs holds every call, so it is ended within the deadline. One that
 * has ended is started again. */
static void check_gates(void *data)
{
    struct autogrow *autogrow = data;
    autogrow->watchdog_is_set = false;
    struct volume *volume = NULL;
    map_foreach (&autogrow->volumes, volume) {
        if (!wants_gate(autogrow, volume))
            holder_reset(volume);
        struct gate *gate = volume->holding.gate;
        if (!gate && (!volume->holding.problem || volume->holding.is_hopeless))
            continue;
        if (!gate) {
            hold(autogrow, volume);
        } else if (!gate->is_suspect) {
            gate->is_suspect = true;
            send_order(gate, ORDER_REPORT);
        } else {
            /* Its socket is still open, so the id is still its own. */
            if (gate->report.pid > 0)
                kill(gate->report.pid, SIGKILL);
            give_up(autogrow, volume, false, GATE_PROGRAM " did not answer");
        }
        watch_gates(autogrow);
    }
}

struct policy holder_policy(const struct volume *volume, const struct policy *policy, int64_t now)
{
    const struct holding *holding = &volume->holding;
    if (!holding->gate)
        return *policy;
    struct policy held = now < holding->bypassed_until ? *policy : policy_tighten(policy);
    held.reserve = GATE_RESERVE;
    held.need = holding->need;
    return held;
}

orlop_status holder_open(struct autogrow *autogrow)
{
    autogrow->watchdog = autogrow->api->timer_new(autogrow->client, check_gates, autogrow);
    return autogrow->watchdog ? ORLOP_OK : ORLOP_FINAL;
}
