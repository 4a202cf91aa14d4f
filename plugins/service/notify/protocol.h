/* Between the plugin and its program, which delivers one message:
 *
 *     orlop-notify post URL-FILE
 *     orlop-notify run PROGRAM [ARGUMENT...]
 *
 * It forks, and answers with one write to a pipe: DELIVERED, or why not. When the plugin closes its
 * end of that pipe, the program ends itself and all that it has started. */
#ifndef NOTIFY_PROTOCOL_H
#define NOTIFY_PROTOCOL_H

#define SENDER_PROGRAM "orlop-notify"
#define ANSWER_FD 3
/* A file with the message. */
#define MESSAGE_FD 4
#define DELIVERED "\n"
#define MOST_ANSWER_BYTES 512

#endif
