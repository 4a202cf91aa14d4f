/* loop-remove /dev/loopN...: removes detached loop devices, which losetup cannot do. A device
 * that the loop plugin made would otherwise keep refusing discards for its next user. */
#include "support/base/file.h"
#include "support/base/text.h"

#include <linux/loop.h>
#include <sys/ioctl.h>

int main(int argc, char **argv)
{
    AUTO_CLOSE int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    int result = EXIT_SUCCESS;
    for (int i = 1; i < argc; i++) {
        int64_t number = 0;
        if (!text_starts(argv[i], "/dev/loop") ||
            !text_to_integer(argv[i] + strlen("/dev/loop"), &number) ||
            (ioctl(control, LOOP_CTL_REMOVE, number) < 0 && errno != ENODEV)) {
            fprintf(stderr, "loop-remove: cannot remove %s: %m\n", argv[i]);
            result = EXIT_FAILURE;
        }
    }
    return result;
}
