/* The BMC's figure for the whole node. */
#include "common/alloc.h"
#include "sensors/helper/bmc.h"

static fiid_obj_t reply;

static bool reply_is(const char *field, uint64_t expected)
{
    uint64_t value = 0;
    return fiid_obj_get(reply, field, &value) > 0 && value == expected;
}

static enum outcome handle_dcmi_error(void)
{
    int error = ipmi_ctx_errnum(bmc_context());
    if (error == IPMI_ERR_COMMAND_INVALID_OR_UNSUPPORTED)
        return OUTCOME_ABSENT;
    enum outcome outcome = bmc_failed("the BMC gives no DCMI reading");
    return error == IPMI_ERR_BMC_BUSY || error == IPMI_ERR_MESSAGE_TIMEOUT ? OUTCOME_MISSED
                                                                           : outcome;
}

/* Only the present value is used, since the BMC chooses the window of its mean. */
static enum outcome sample_power(struct text *rows, int64_t now_ns)
{
    (void)now_ns;
    if (reply == NULL)
        reply = alloc_checked(fiid_obj_create(tmpl_cmd_dcmi_get_power_reading_rs));
    if (ipmi_cmd_dcmi_get_power_reading(
            bmc_context(), IPMI_DCMI_POWER_READING_MODE_SYSTEM_POWER_STATISTICS, 0, reply) < 0)
        return handle_dcmi_error();

    struct meter_reading reading = {"dcmi:node", true, NO_READING, NO_READING, NO_READING};
    uint64_t watts = 0;
    /* Some BMCs that cannot measure say 0 W, or all ones. */
    if (reply_is("power_reading_state.power_measurement", 1) &&
        fiid_obj_get(reply, "current_power", &watts) > 0 && watts > 0 && watts < UINT16_MAX)
        reading.power_uw = (int64_t)watts * 1000000;
    protocol_append_meter(rows, &reading);
    return OUTCOME_DONE;
}

const struct source dcmi_source = {bmc_open, bmc_log_in, sample_power, bmc_close};
