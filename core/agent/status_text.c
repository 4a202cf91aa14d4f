#include <orlop/agent.h>

const char *orlop_status_text(orlop_status status)
{
    switch (status) {
    case ORLOP_OK:
        return "success";
    case ORLOP_FINAL:
        return "failed";
    case ORLOP_TRANSIENT:
        return "temporarily unavailable";
    case ORLOP_UNCERTAIN:
        return "outcome unknown";
    case ORLOP_INFEASIBLE:
        return "not possible";
    case ORLOP_IN_USE:
        return "in use";
    case ORLOP_UNSUPPORTED:
        return "not supported";
    case ORLOP_NO_SPACE:
        return "no space in the pool";
    case ORLOP_NOT_FOUND:
        return "not found";
    case ORLOP_EXISTS:
        return "exists already";
    case ORLOP_CONFLICT:
        return "changed since it was read";
    case ORLOP_INVALID:
        return "invalid request";
    case ORLOP_FORBIDDEN:
        return "forbidden";
    case ORLOP_CANCELLED:
        return "cancelled";
    default:
        return "unknown status";
    }
}
