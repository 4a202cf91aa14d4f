/* Between JSON and protobuf. Fields have their .proto names, maps are objects, and enums are names
 * on the way in and numbers on the way out. */
#ifndef CSI_CALL_CONVERT_H
#define CSI_CALL_CONVERT_H

#include "csi.pb-c.h"
#include "support/base/json.h"
#include "support/base/text.h"

/* Exits on a field that the type lacks. */
void encode_message(struct buffer *out, const ProtobufCMessageDescriptor *type, json_t *object);
json_t *message_to_json(const ProtobufCMessage *message);

#endif
