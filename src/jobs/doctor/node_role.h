/* Tells a login node from a compute node. */
#ifndef JOBS_DOCTOR_NODE_ROLE_H
#define JOBS_DOCTOR_NODE_ROLE_H

/* The scheduler that is set up on this host and runs no jobs here, or null if there is none. */
const char *node_role_login_scheduler(void);

#endif
