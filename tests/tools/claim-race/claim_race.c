/* claim-race DEVICE: claims the device right after device_is_free() has found it free, as mkfs
 * does, while another thread starts children. Fails if a claim is refused. */
#include "support/base/file.h"
#include "support/block/device.h"

#include <pthread.h>
#include <sys/wait.h>

#define ROUNDS 2000

static void *start_children(UNUSED void *data)
{
    for (;;) {
        pid_t child = fork();
        if (child == 0)
            _exit(usleep(200));
        waitpid(child, NULL, 0);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 2 || pthread_create(&thread, NULL, start_children, NULL) != 0)
        return 2;
    for (int round = 0; round < ROUNDS; round++) {
        /* A child may still have the last round's own claim. */
        while (!device_is_free(argv[1]) && errno == EBUSY)
            continue;
        AUTO_CLOSE int fd = open(argv[1], O_RDONLY | O_EXCL);
        if (fd < 0) {
            fprintf(stderr, "claim-race: in round %d: %m\n", round);
            _exit(EXIT_FAILURE);
        }
    }
    _exit(EXIT_SUCCESS);
}
