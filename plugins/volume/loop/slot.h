/* One loop device, by its number. Failure is -1 or false, with errno set. */
#ifndef LOOP_SLOT_H
#define LOOP_SLOT_H

#include "support/block/device.h"

#include <linux/loop.h>
#include <orlop/host.h>
#include <sys/stat.h>

#define CONTROL "/dev/loop-control"
#define NO_DEVICE (-1)
/* Devices with lower numbers are not of our making. */
#define FIRST_NUMBER 1000

struct short_text {
    char text[48];
};

struct short_text slot_node(int number);
struct device_path slot_attribute(int number, const char *attribute);
int slot_open(int number, int access);
/* Whether errno says that a device is empty, gone, or on its way there. */
bool slot_vanished(void);
/* EIO or ESTALE if its file is out of reach. */
bool slot_status(int number, struct loop_info64 *info);
/* Asks the kernel to detach the device, which happens at its last close. With a `file`, does so
 * only if the device still has that file. ORLOP_IN_USE while it is mounted. */
orlop_status slot_clear(struct orlop_call *call, int number, const struct stat *file);
/* Removes it if it is ours and empty. */
void slot_remove(int number);
/* The next one in a listing of /sys/block, or NO_DEVICE. */
int slot_next(DIR *block_devices);

#endif
