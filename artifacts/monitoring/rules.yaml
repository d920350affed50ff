# Prometheus rules for Strata's servers. docs/guides/monitoring.md says how to load them.
# They take all the series that they see for one installation.
groups:
- name: strata-servers
  rules:
  - alert: StrataDown
    expr: absent(strata_storage_version_info)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No Strata server is being scraped.
      description: While its APIServices are dead, no namespace can be deleted. Look at the servers' pods and logs.
  - alert: StrataCertificateExpiring
    # Strata renews its own certificates four months ahead.
    expr: strata_certificate_expiration_timestamp_seconds - time() < 21 * 86400
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.certificate }} certificate of {{ $labels.instance }} has less than three weeks left.
      description: Renew it if it is yours. If it is Strata's, the log of the server or of the bundled etcd says why it was not renewed.

- name: strata-etcd
  rules:
  - alert: StrataEtcdMemberDown
    expr: max by (endpoint) (strata_etcd_up) == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: No server reaches etcd at {{ $labels.endpoint }}.
      description: Look at that member's log. Of three members, the API outlasts the loss of only one.
  - alert: StrataEtcdNearlyFull
    expr: max by (endpoint) (strata_etcd_size_bytes / strata_etcd_quota_bytes) > 0.8
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: etcd at {{ $labels.endpoint }} is at {{ $value | humanizePercentage }} of its quota.
      description: At its quota it refuses writes. Delete objects or raise the quota. Any etcd but the bundled one must also be compacted and defragmented.
  - alert: StrataSnapshotOverdue
    expr: min(strata_snapshot_age_seconds) > 2 * max(strata_snapshot_interval_seconds)
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Two scheduled snapshots in a row are missing.
      description: The log of the pod that saves them says why.

- name: strata-objects
  rules:
  - alert: StrataUnreadableValues
    expr: max by (resource) (strata_storage_unreadable_values) > 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: Lists of {{ $labels.resource }} are failing on {{ $value }} unreadable values.
      description: Run "strata storage status", which names each value and what to do.
  - alert: StrataQuarantinedValues
    expr: max by (resource) (strata_storage_quarantined_values) > 0
    for: 1d
    labels: {severity: info}
    annotations:
      summary: '{{ $value }} values of {{ $labels.resource }} are in quarantine.'
      description: Release or discard each that "strata storage status" lists.
  - alert: StrataServersDisagree
    expr: count by (resource) (count by (resource, version, key) (strata_storage_version_info)) > 1
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: The servers write {{ $labels.resource }} at different versions or with different keys.
      description: Finish the rollout or undo it. Nothing can be migrated until they agree.
  - alert: StrataMigrationFailing
    expr: sum by (resource) (increase(strata_storage_migration_failures_total[30m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The automatic migration of {{ $labels.resource }} fails.
      description: Run "strata storage migrate", which names the objects that it leaves.
  - alert: StrataMigrationPending
    expr: min by (resource) (strata_storage_migration_pending_objects) > 0
    for: 1d
    labels: {severity: info}
    annotations:
      summary: '{{ $value }} of {{ $labels.resource }} are stored at an old version or with an old key.'
      description: Run "strata storage migrate" before that version or key leaves.

# What stands in the way of retiring a version. These are for a dashboard or a ticket, not for a pager.
- name: strata-versions
  rules:
  - alert: StrataOtherVersionCalled
    expr: max by (resource, version) (strata_storage_callers) > 0 unless on (resource, version) strata_storage_version_info
    for: 1h
    labels: {severity: info}
    annotations:
      summary: '{{ $value }} clients called {{ $labels.resource }} at {{ $labels.version }}, which is not the storage version, in the last day.'
      description: '"strata storage status" names them.'
  - alert: StrataOtherVersionManaged
    expr: max by (resource, version) (strata_storage_managed_objects) > 0 unless on (resource, version) strata_storage_version_info
    for: 1d
    labels: {severity: info}
    annotations:
      summary: '{{ $value }} of {{ $labels.resource }} have a field manager at {{ $labels.version }}, which is not the storage version.'
      description: '"strata storage retire" moves them, with the fields that they own.'
