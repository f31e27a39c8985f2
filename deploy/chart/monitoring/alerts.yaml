# A Prometheus rule file. Rules on Cluster Autoscaler's metric names are joined
# with tandem_leader, so that they stay quiet for a shadow and for Cluster Autoscaler.
groups:
- name: tandem
  rules:
  - alert: TandemHasNoLeader
    expr: absent(tandem_leader == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No Tandem replica is scaling the cluster.
      description: Look at the pods, and at who holds the Lease.
  - alert: TandemLoopStalled
    expr: time() - cluster_autoscaler_last_activity{activity="mainSuccessful"} > 600 and on (job, instance) tandem_leader == 1
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: Tandem has finished no loop for ten minutes.
      description: Its log says whether the cloud or the API server is failing.
  - alert: TandemClusterUnhealthy
    expr: cluster_autoscaler_cluster_safe_to_autoscale == 0 and on (job, instance) tandem_leader == 1
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: So many nodes are unready that scaling has stopped.
      description: Mend or remove the unready nodes.
  - alert: TandemPodsHaveNoPlace
    expr: tandem_unplaced_pods > 0 and on (job, instance) tandem_leader == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} {{ $labels.origin }} pods fit no node and no node group."
      description: "`tandem plan` gives the reason for each group."
  - alert: TandemScaleUpsFailing
    expr: increase(cluster_autoscaler_failed_scale_ups_total[30m]) > 2 and on (job, instance) tandem_leader == 1
    labels: {severity: warning}
    annotations:
      summary: Orders for nodes keep failing ({{ $labels.reason }}).
      description: The status ConfigMap has the cloud's own message.
  - alert: TandemRemovalsFailing
    expr: increase(tandem_failed_removals_total[1h]) > 5
    labels: {severity: warning}
    annotations:
      summary: Node removals keep being called off.
      description: The nodes' ScaleDownFailed events say why.
  - alert: TandemMemoryNotSaved
    expr: tandem_memory_saved == 0 and on (job, instance) tandem_leader == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Tandem cannot save its memory, so a restart would forget timers and backoff.
      description: It needs the right to get and update its memory ConfigMap.
  - alert: TandemPlanningTooSlow
    expr: increase(tandem_planning_budget_exceeded_total[15m]) > 3
    labels: {severity: warning}
    annotations:
      summary: Plans are cut short by the planning budget.
      description: Give Tandem more cpu, or raise --planning-budget.
  - alert: TandemAutoscalerHalted
    expr: tandem_autoscaler_halted{reason!="Paused"} == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not scaling ({{ $labels.reason }})."
      description: Its status conditions have the details.
  - alert: TandemFallbackActive
    expr: tandem_autoscaler_active_fallbacks > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.name }} runs on its fallback replicas."
      description: An external metric has been failing. Look at its adapter.
