/* PCP's headers, and all that differs between PCP 5.3, 6 and 7 for the agent. */
#ifndef AGENT_PMDA_COMPAT_H
#define AGENT_PMDA_COMPAT_H

#include <pcp/pmapi.h>
#include <pcp/pmda.h>

/* PCP 7 gave pmResult another layout, and kept the old one for agents under this name. */
#ifndef pmdaResult
#define pmdaResult pmResult
#endif

#endif
