/* What the service and the program orlop-transfer agree on. README.md describes the routes. */
#ifndef TRANSFER_PROTOCOL_H
#define TRANSFER_PROTOCOL_H

#define PROGRAM_NAME "orlop-transfer"
#define ROUTE_TRANSFERS "/orlop/v1/transfers"

/* In a transfer's folder. The client keeps the first, a FIFO, open for as long as it works. The
 * volumes are mounted at the other two. */
#define FILE_LIFELINE "lifeline"
#define FILE_SOURCE "source"
#define FILE_TARGET "target"

/* The ways to read a volume. COPY: a copy of one instant. BESIDE: as it is, while others write.
 * EXCLUSIVE: as it is, if it is mounted nowhere. ALONE: its other mounts are taken away. */
#define READ_COPY "copy"
#define READ_BESIDE "beside"
#define READ_EXCLUSIVE "exclusive"
#define READ_ALONE "alone"

#endif
