# Scrapes pmproxy on each node. See docs/admin/history.md.

scrape_configs:
  - job_name: linux_cgroups
    # At most half the agent's linger, so that a final figure survives one failed scrape.
    scrape_interval: 60s
    params:
      # Without a list, pmproxy sends every metric of the node, and of its processes.
      names:
        - "linux_cgroups.job.info.end,\
          linux_cgroups.job.cpu.usage,\
          linux_cgroups.job.cpu.count,\
          linux_cgroups.job.memory.needed,\
          linux_cgroups.job.memory.needed_peak,\
          linux_cgroups.job.memory.limit,\
          linux_cgroups.job.memory.oom_kills,\
          linux_cgroups.job.fs,\
          linux_cgroups.job.energy.total,\
          linux_cgroups.job.gpu.busy,\
          linux_cgroups.job.gpu.measured,\
          linux_cgroups.job.gpu.memory.used,\
          linux_cgroups.step.cpu.usage,\
          linux_cgroups.step.memory.needed_peak,\
          linux_cgroups.node.jobs.cpu.usage,\
          linux_cgroups.node.jobs.cpu.allocated,\
          linux_cgroups.node.power.total"
    static_configs:
      - targets: ["node01:44322", "node02:44322"]
    metric_relabel_configs:
      # hostname and instname tell the series apart, and a requeued job's instname ends in #2.
      - action: labeldrop
        regex: agent|domainname|groupid|instid|machineid|userid
