# docs/monitoring.md says what to do about each alert.
# Every Router exports the same steelwool_federation_* series, so rules take their `max`.
groups:
  - name: steelwool-routers
    rules:
      - alert: SteelwoolNoRouter
        expr: absent(up{job="steelwool-router"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No Router answers, so nothing can be submitted."

      - alert: SteelwoolDaemonDown
        expr: up{job=~"steelwool-(router|rm)"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SteelwoolDaemonNotReady
        expr: steelwool_ready{job=~"steelwool-(router|rm)"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs, but is not ready."

      - alert: SteelwoolStoreDown
        expr: max(steelwool_router_store_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No Router can read the store."

      - alert: SteelwoolRouterCutOff
        expr: steelwool_router_store_up == 0 and on () max(steelwool_router_store_up) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read the store, though another Router can."

      - alert: SteelwoolNoLeaseHolder
        expr: max(steelwool_router_holds_lease) == 0 and max(steelwool_router_store_up) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "No Router divides the shares, moves work or rents machines."

      - alert: SteelwoolSubmissionsFailing
        expr: |
          sum(rate(steelwool_router_submissions_total{result="unavailable"}[5m]))
            / sum(rate(steelwool_router_submissions_total[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over a tenth of submissions find the federation unavailable."

  - name: steelwool-subclusters
    rules:
      - alert: SteelwoolSubclusterSilent
        expr: max by (subcluster) (steelwool_federation_subcluster_state{state="silent"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Subcluster {{ $labels.subcluster }} has stopped reporting."

      - alert: SteelwoolNoLeader
        expr: max by (subcluster) (steelwool_rm_leading) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Subcluster {{ $labels.subcluster }} has no leader."

      - alert: SteelwoolLeaderFlapping
        expr: max by (subcluster) (increase(steelwool_rm_leader_changes_total[15m])) > 4.5
        labels: {severity: warning}
        annotations:
          summary: "Subcluster {{ $labels.subcluster }} keeps changing its leader."

      - alert: SteelwoolFollowerLagging
        expr: max by (subcluster, member) (steelwool_rm_follower_lag_entries) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is far behind its leader."

      - alert: SteelwoolSlowCommits
        expr: |
          histogram_quantile(0.99, sum by (subcluster, le) (rate(steelwool_rm_commit_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits in subcluster {{ $labels.subcluster }} take over 250 ms."

      - alert: SteelwoolMassSilence
        expr: max by (subcluster) (steelwool_rm_mass_silence) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Over a third of the nodes of {{ $labels.subcluster }} are silent."

  - name: steelwool-nodes
    rules:
      - alert: SteelwoolNodesOutOfService
        expr: |
          sum by (subcluster) (steelwool_rm_nodes{state=~"silent|unhealthy"})
            / sum by (subcluster) (steelwool_rm_nodes{state=~"running|silent|unhealthy"}) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the nodes of {{ $labels.subcluster }} are silent or unhealthy."

      - alert: SteelwoolContainersNotStarting
        expr: |
          sum by (instance) (increase(steelwool_nm_containers_ended_total{outcome="not_started"}[15m])) > 5
          and sum by (instance) (increase(steelwool_nm_containers_ended_total{outcome="not_started"}[15m]))
            / sum by (instance) (increase(steelwool_nm_containers_ended_total[15m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Most containers on {{ $labels.instance }} fail before they start."

      - alert: SteelwoolServiceFailing
        expr: increase(steelwool_nm_service_failures_total[15m]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "The service {{ $labels.service }} keeps failing on {{ $labels.instance }}."

      - alert: SteelwoolLogsGivenUp
        expr: sum by (subcluster) (increase(steelwool_nm_log_uploads_total{outcome="given_up"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Nodes of {{ $labels.subcluster }} have given up uploading logs."

  - name: steelwool-queues
    rules:
      - alert: SteelwoolQueueStarved
        expr: |
          max by (queue) (steelwool_federation_queue_memory_bytes{part="waiting"}) > 0
          and max by (queue) (steelwool_federation_queue_memory_bytes{part="used"})
            < 0.5 * max by (queue) (steelwool_federation_queue_memory_bytes{part="guaranteed"})
          unless max by (queue) (steelwool_federation_queue_vcores{part="used"})
            > 0.5 * max by (queue) (steelwool_federation_queue_vcores{part="guaranteed"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Work waits in {{ $labels.queue }}, which holds under half of its guarantee."

  - name: steelwool-bursting
    rules:
      - alert: SteelwoolProviderFailing
        expr: max by (subcluster) (steelwool_federation_burst_provider_troubles) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls to the provider of {{ $labels.subcluster }} are failing."

      - alert: SteelwoolBurstBudgetLow
        expr: |
          max by (subcluster) (steelwool_federation_burst_spent)
            > 0.9 * max by (subcluster) (steelwool_federation_burst_budget)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subcluster }} has spent over 90% of this month's budget."

      - alert: SteelwoolQueueBurstBudgetLow
        expr: |
          max by (queue) (steelwool_federation_queue_burst_spent)
            > 0.9 * max by (queue) (steelwool_federation_queue_burst_budget)
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.queue }} has spent over 90% of this month's budget."
