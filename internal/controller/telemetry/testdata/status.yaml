autoscalerStatus: Running
clusterWide:
  health:
    lastProbeTime: "2026-03-02T12:01:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    nodeCounts:
      longUnregistered: 0
      registered:
        beingDeleted: 0
        notStarted: 1
        ready: 2
        suspended: 0
        total: 3
        unready:
          resourceUnready: 0
          total: 0
      unregistered: 1
    status: Healthy
  scaleDown:
    candidates: 1
    lastProbeTime: "2026-03-02T12:01:00Z"
    lastTransitionTime: "2026-03-02T12:01:00Z"
    status: CandidatesPresent
  scaleUp:
    lastProbeTime: "2026-03-02T12:01:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    status: InProgress
nodeGroups:
- health:
    cloudProviderTarget: 4
    lastProbeTime: "2026-03-02T12:01:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    maxSize: 9
    minSize: 0
    nodeCounts:
      longUnregistered: 0
      registered:
        beingDeleted: 0
        notStarted: 1
        ready: 2
        suspended: 0
        total: 3
        unready:
          resourceUnready: 0
          total: 0
      unregistered: 1
    status: Healthy
  name: general
  scaleDown:
    candidates: 1
    lastProbeTime: "2026-03-02T12:01:00Z"
    lastTransitionTime: "2026-03-02T12:01:00Z"
    status: CandidatesPresent
  scaleUp:
    lastProbeTime: "2026-03-02T12:01:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    status: InProgress
- health:
    cloudProviderTarget: 0
    lastProbeTime: "2026-03-02T12:01:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    maxSize: 5
    minSize: 0
    nodeCounts:
      longUnregistered: 0
      registered:
        beingDeleted: 0
        notStarted: 0
        ready: 0
        suspended: 0
        total: 0
        unready:
          resourceUnready: 0
          total: 0
      unregistered: 0
    status: Healthy
  name: spot
  scaleDown:
    candidates: 0
    lastProbeTime: "2026-03-02T12:01:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    status: NoCandidates
  scaleUp:
    backoffInfo:
      errorCode: OutOfStock
      errorMessage: 'no machines: try later'
    lastProbeTime: "2026-03-02T12:01:00Z"
    lastTransitionTime: "2026-03-02T12:01:00Z"
    status: Backoff
time: 2026-03-02 12:01:00 +0000 UTC
