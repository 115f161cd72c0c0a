/* The values of the energy and GPU metrics. */
#ifndef PMDA_ENERGY_VALUES_H
#define PMDA_ENERGY_VALUES_H

#include "pmda/values.h"

value_getter value_job_energy;
value_getter value_job_gpu_energy;
value_getter value_job_measured;
value_getter value_job_estimate;
value_getter value_job_final;

value_getter value_gpu_uuid;
value_getter value_gpu_model;
value_getter value_gpu_source;
value_getter value_gpu_shared;
value_getter value_gpu_counter; /* the argument is an enum gpu_counter */
value_getter value_gpu_memory_used;
value_getter value_gpu_memory_peak;
value_getter value_gpu_memory_total;
value_getter value_gpu_gauge; /* the argument is an offset in struct gpu */
value_getter value_gpu_power;

value_getter value_node_energy; /* the argument is an offset in struct node_energy */
value_getter value_node_source;
value_getter value_node_is_whole;
value_getter value_node_power;
value_getter value_sensor_energy;
value_getter value_sensor_power;

value_getter value_source_state;
value_getter value_source_problem;
value_getter value_source_failures;

#endif
