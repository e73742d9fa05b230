# promtool test rules alerts.test.yml
# Samples are a minute apart. Each alert is seen to keep quiet, and then to fire for only the series that it should.
rule_files:
  - alerts.yml

tests:
  - name: SteelwoolNoRouter
    interval: 1m
    input_series:
      - series: up{job="steelwool-router", instance="r1"}
        values: 0x10
      - series: up{job="steelwool-router", instance="r2"}
        values: 1x4 0x5
    alert_rule_test:
      - {alertname: SteelwoolNoRouter, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolNoRouter
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Router answers, so nothing can be submitted."}

  - name: SteelwoolDaemonDown
    interval: 1m
    input_series:
      - series: up{job="steelwool-rm", instance="rm1"}
        values: 1 0 1 0x5
      - series: up{job="steelwool-nm", instance="nm1"}
        values: 0x8
    alert_rule_test:
      - {alertname: SteelwoolDaemonDown, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolDaemonDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: steelwool-rm, instance: rm1}
            exp_annotations: {summary: "rm1 does not answer."}

  - name: SteelwoolDaemonNotReady
    interval: 1m
    input_series:
      - series: steelwool_ready{job="steelwool-rm", instance="rm1"}
        values: 0x10
      - series: steelwool_ready{job="steelwool-rm", instance="rm2"}
        values: 0 1x9
    alert_rule_test:
      - {alertname: SteelwoolDaemonNotReady, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolDaemonNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: steelwool-rm, instance: rm1}
            exp_annotations: {summary: "rm1 runs, but is not ready."}

  - name: SteelwoolStoreDown
    interval: 1m
    input_series:
      - series: steelwool_router_store_up{instance="r1"}
        values: 0x10
      - series: steelwool_router_store_up{instance="r2"}
        values: 1x4 0x5
    alert_rule_test:
      - {alertname: SteelwoolStoreDown, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolStoreDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Router can read the store."}

  - name: SteelwoolRouterCutOff
    interval: 1m
    input_series:
      - series: steelwool_router_store_up{instance="r1"}
        values: 0x10
      - series: steelwool_router_store_up{instance="r2"}
        values: 0x4 1x5
    alert_rule_test:
      - {alertname: SteelwoolRouterCutOff, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolRouterCutOff
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1}
            exp_annotations: {summary: "r1 cannot read the store, though another Router can."}

  - name: SteelwoolNoLeaseHolder
    interval: 1m
    input_series:
      - series: steelwool_router_holds_lease{instance="r1"}
        values: 0x10
      - series: steelwool_router_holds_lease{instance="r2"}
        values: 1x4 0x5
      - series: steelwool_router_store_up{instance="r1"}
        values: 1x10
    alert_rule_test:
      - {alertname: SteelwoolNoLeaseHolder, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolNoLeaseHolder
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No Router divides the shares, moves work or rents machines."}

  - name: SteelwoolSubmissionsFailing
    interval: 1m
    input_series:
      - series: steelwool_router_submissions_total{result="accepted"}
        values: 0+10x30
      - series: steelwool_router_submissions_total{result="refused"}
        values: 0+10x30
      - series: steelwool_router_submissions_total{result="unavailable"}
        values: 0+1x10 20+10x19
    alert_rule_test:
      - {alertname: SteelwoolSubmissionsFailing, eval_time: 10m, exp_alerts: []}
      - alertname: SteelwoolSubmissionsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Over a tenth of submissions find the federation unavailable."}

  - name: SteelwoolSubclusterSilent
    interval: 1m
    input_series:
      - series: steelwool_federation_subcluster_state{instance="r1", subcluster="east", state="silent"}
        values: 0x4 1x5
      - series: steelwool_federation_subcluster_state{instance="r2", subcluster="east", state="silent"}
        values: 0x4 1x5
      - series: steelwool_federation_subcluster_state{instance="r1", subcluster="west", state="lost"}
        values: 1x10
      - series: steelwool_federation_subcluster_state{instance="r2", subcluster="west", state="lost"}
        values: 1x10
    alert_rule_test:
      - {alertname: SteelwoolSubclusterSilent, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolSubclusterSilent
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, subcluster: east}
            exp_annotations: {summary: "Subcluster east has stopped reporting."}

  - name: SteelwoolNoLeader
    interval: 1m
    input_series:
      - series: steelwool_rm_leading{instance="rm1", subcluster="east"}
        values: 1x4 0x5
      - series: steelwool_rm_leading{instance="rm2", subcluster="east"}
        values: 0x10
      - series: steelwool_rm_leading{instance="rm3", subcluster="west"}
        values: 1x10
    alert_rule_test:
      - {alertname: SteelwoolNoLeader, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolNoLeader
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, subcluster: east}
            exp_annotations: {summary: "Subcluster east has no leader."}

  - name: SteelwoolLeaderFlapping
    interval: 1m
    input_series:
      - series: steelwool_rm_leader_changes_total{instance="rm1", subcluster="east"}
        values: 0x15 1 2 3 3 3 4 5 6
      - series: steelwool_rm_leader_changes_total{instance="rm2", subcluster="east"}
        values: 0x15 1 2 3 3 3 4 5 6
    alert_rule_test:
      - {alertname: SteelwoolLeaderFlapping, eval_time: 20m, exp_alerts: []}
      - alertname: SteelwoolLeaderFlapping
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: warning, subcluster: east}
            exp_annotations: {summary: "Subcluster east keeps changing its leader."}

  - name: SteelwoolFollowerLagging
    interval: 1m
    input_series:
      - series: steelwool_rm_follower_lag_entries{subcluster="east", member="rm2"}
        values: 0+500x10
      - series: steelwool_rm_follower_lag_entries{subcluster="east", member="rm3"}
        values: 4x10
    alert_rule_test:
      - {alertname: SteelwoolFollowerLagging, eval_time: 7m, exp_alerts: []}
      - alertname: SteelwoolFollowerLagging
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, subcluster: east, member: rm2}
            exp_annotations: {summary: "rm2 is far behind its leader."}

  - name: SteelwoolSlowCommits
    interval: 1m
    input_series:
      - series: steelwool_rm_commit_seconds_bucket{subcluster="east", le="0.25"}
        values: 0+90x30
      - series: steelwool_rm_commit_seconds_bucket{subcluster="east", le="1"}
        values: 0+100x30
      - series: steelwool_rm_commit_seconds_bucket{subcluster="east", le="+Inf"}
        values: 0+100x30
      - series: steelwool_rm_commit_seconds_bucket{subcluster="west", le="0.25"}
        values: 0+100x30
      - series: steelwool_rm_commit_seconds_bucket{subcluster="west", le="1"}
        values: 0+100x30
      - series: steelwool_rm_commit_seconds_bucket{subcluster="west", le="+Inf"}
        values: 0+100x30
    alert_rule_test:
      - {alertname: SteelwoolSlowCommits, eval_time: 9m, exp_alerts: []}
      - alertname: SteelwoolSlowCommits
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, subcluster: east}
            exp_annotations: {summary: "Commits in subcluster east take over 250 ms."}

  - name: SteelwoolMassSilence
    interval: 1m
    input_series:
      - series: steelwool_rm_mass_silence{instance="rm1", subcluster="east"}
        values: 0x4 1x5
      - series: steelwool_rm_mass_silence{instance="rm2", subcluster="east"}
        values: 0x10
    alert_rule_test:
      - {alertname: SteelwoolMassSilence, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolMassSilence
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, subcluster: east}
            exp_annotations: {summary: "Over a third of the nodes of east are silent."}

  - name: SteelwoolNodesOutOfService
    interval: 1m
    input_series:
      - series: steelwool_rm_nodes{subcluster="east", state="running"}
        values: 95x9 85x10
      - series: steelwool_rm_nodes{subcluster="east", state="silent"}
        values: 0x9 7x10
      - series: steelwool_rm_nodes{subcluster="east", state="unhealthy"}
        values: 5x9 8x10
      - series: steelwool_rm_nodes{subcluster="east", state="decommissioning"}
        values: 50x20
    alert_rule_test:
      - {alertname: SteelwoolNodesOutOfService, eval_time: 9m, exp_alerts: []}
      - alertname: SteelwoolNodesOutOfService
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, subcluster: east}
            exp_annotations: {summary: "Over a tenth of the nodes of east are silent or unhealthy."}

  - name: SteelwoolContainersNotStarting
    interval: 1m
    input_series:
      - series: steelwool_nm_containers_ended_total{instance="broken", outcome="not_started"}
        values: 0+2x30
      - series: steelwool_nm_containers_ended_total{instance="broken", outcome="succeeded"}
        values: 0+1x30
      - series: steelwool_nm_containers_ended_total{instance="busy", outcome="not_started"}
        values: 0+2x30
      - series: steelwool_nm_containers_ended_total{instance="busy", outcome="succeeded"}
        values: 0+50x30
      - series: steelwool_nm_containers_ended_total{instance="idle", outcome="not_started"}
        values: 0x10 1x20
    alert_rule_test:
      - {alertname: SteelwoolContainersNotStarting, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolContainersNotStarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: broken}
            exp_annotations: {summary: "Most containers on broken fail before they start."}

  - name: SteelwoolServiceFailing
    interval: 1m
    input_series:
      - series: steelwool_nm_service_failures_total{instance="nm1", service="spark_shuffle"}
        values: 0x15 1 1 2 3 4
    alert_rule_test:
      - {alertname: SteelwoolServiceFailing, eval_time: 17m, exp_alerts: []}
      - alertname: SteelwoolServiceFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: nm1, service: spark_shuffle}
            exp_annotations: {summary: "The service spark_shuffle keeps failing on nm1."}

  - name: SteelwoolLogsGivenUp
    interval: 1m
    input_series:
      - series: steelwool_nm_log_uploads_total{subcluster="east", outcome="failed"}
        values: 0+1x10
      - series: steelwool_nm_log_uploads_total{subcluster="east", outcome="given_up"}
        values: 0x4 1x5
    alert_rule_test:
      - {alertname: SteelwoolLogsGivenUp, eval_time: 4m, exp_alerts: []}
      - alertname: SteelwoolLogsGivenUp
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, subcluster: east}
            exp_annotations: {summary: "Nodes of east have given up uploading logs."}

  - name: SteelwoolQueueStarved
    interval: 1m
    input_series:
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.starved", part="guaranteed"}
        values: 100x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.starved", part="used"}
        values: 20x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.starved", part="waiting"}
        values: 50x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.idle", part="guaranteed"}
        values: 100x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.idle", part="used"}
        values: 20x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.idle", part="waiting"}
        values: 0x30
      - series: steelwool_federation_queue_vcores{instance="r1", queue="root.idle", part="guaranteed"}
        values: 10x30
      - series: steelwool_federation_queue_vcores{instance="r1", queue="root.idle", part="used"}
        values: 1x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.served", part="guaranteed"}
        values: 100x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.served", part="used"}
        values: 90x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.served", part="waiting"}
        values: 50x30
      - series: steelwool_federation_queue_vcores{instance="r1", queue="root.served", part="guaranteed"}
        values: 10x30
      - series: steelwool_federation_queue_vcores{instance="r1", queue="root.served", part="used"}
        values: 1x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.cpu", part="guaranteed"}
        values: 100x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.cpu", part="used"}
        values: 20x30
      - series: steelwool_federation_queue_memory_bytes{instance="r1", queue="root.cpu", part="waiting"}
        values: 50x30
      - series: steelwool_federation_queue_vcores{instance="r1", queue="root.cpu", part="guaranteed"}
        values: 10x30
      - series: steelwool_federation_queue_vcores{instance="r1", queue="root.cpu", part="used"}
        values: 10x30
    alert_rule_test:
      - {alertname: SteelwoolQueueStarved, eval_time: 14m, exp_alerts: []}
      - alertname: SteelwoolQueueStarved
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, queue: root.starved}
            exp_annotations: {summary: "Work waits in root.starved, which holds under half of its guarantee."}

  - name: SteelwoolProviderFailing
    interval: 1m
    input_series:
      - series: steelwool_federation_burst_provider_troubles{instance="r1", subcluster="cloud"}
        values: 1 0 2x15
      - series: steelwool_federation_burst_provider_troubles{instance="r2", subcluster="cloud"}
        values: 1 0 2x15
    alert_rule_test:
      - {alertname: SteelwoolProviderFailing, eval_time: 11m, exp_alerts: []}
      - alertname: SteelwoolProviderFailing
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, subcluster: cloud}
            exp_annotations: {summary: "Calls to the provider of cloud are failing."}

  - name: SteelwoolBurstBudgetLow
    interval: 1m
    input_series:
      - series: steelwool_federation_burst_spent{instance="r1", subcluster="cloud"}
        values: 0+10x10
      - series: steelwool_federation_burst_spent{instance="r2", subcluster="cloud"}
        values: 0+10x10
      - series: steelwool_federation_burst_budget{instance="r1", subcluster="cloud"}
        values: 100x10
      - series: steelwool_federation_burst_budget{instance="r2", subcluster="cloud"}
        values: 100x10
      - series: steelwool_federation_burst_spent{instance="r1", subcluster="unlimited"}
        values: 500x10
      - series: steelwool_federation_burst_spent{instance="r2", subcluster="unlimited"}
        values: 500x10
    alert_rule_test:
      - {alertname: SteelwoolBurstBudgetLow, eval_time: 8m, exp_alerts: []}
      - alertname: SteelwoolBurstBudgetLow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, subcluster: cloud}
            exp_annotations: {summary: "cloud has spent over 90% of this month's budget."}

  - name: SteelwoolQueueBurstBudgetLow
    interval: 1m
    input_series:
      - series: steelwool_federation_queue_burst_spent{instance="r1", queue="root.etl"}
        values: 0+10x10
      - series: steelwool_federation_queue_burst_spent{instance="r2", queue="root.etl"}
        values: 0+10x10
      - series: steelwool_federation_queue_burst_budget{instance="r1", queue="root.etl"}
        values: 100x10
      - series: steelwool_federation_queue_burst_budget{instance="r2", queue="root.etl"}
        values: 100x10
    alert_rule_test:
      - {alertname: SteelwoolQueueBurstBudgetLow, eval_time: 8m, exp_alerts: []}
      - alertname: SteelwoolQueueBurstBudgetLow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: info, queue: root.etl}
            exp_annotations: {summary: "root.etl has spent over 90% of this month's budget."}
