# Rules for Prometheus: name this file in rule_files. docs/observability.md says what to adjust.
groups:
  - name: sluice
    rules:
      - alert: SluiceDown
        expr: up{job=~".*sluice.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus"
          description: Check that the process runs, and that Prometheus has its token.

      - alert: SluiceMissing
        # A target that service discovery has dropped is not down: it has no series.
        expr: absent(up{job=~".*sluice.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows no replica of Sluice
          description: Check that one runs, and that the name of its job has "sluice" in it.

      - alert: SluiceRequestsFail
        # The second condition keeps a few stray requests from waking anybody.
        expr: |
          sum by (job, namespace, host) (rate(sluice_requests_total{status="5xx"}[5m]))
            / sum by (job, namespace, host) (rate(sluice_requests_total[5m])) > 0.05
          and sum by (job, namespace, host) (rate(sluice_requests_total[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests for {{ $labels.host }} fail"
          description: Where Sluice made the reply, its log has the cause under "request failed".

      - alert: SluiceUpstreamsSlow
        # Not the whole request's time, which a download or a slow client stretches.
        expr: histogram_quantile(0.99, sum by (job, namespace, host, le) (rate(sluice_upstream_duration_seconds_bucket[5m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One reply in a hundred for {{ $labels.host }} takes over 2.5 s to begin"
          description: Compare the requests in flight of its upstreams.

      - alert: SluiceNoHealthyUpstream
        expr: sluice_upstreams unless on (job, instance, namespace, host, backend) sluice_upstream_healthy > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.host }} has no healthy upstream in {{ $labels.backend }}"
          description: The log has the reason under "upstream unhealthy" or "upstream ejected". A backend may also have no address.

      - alert: SluiceSourceDegraded
        expr: sluice_source_degraded == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost its source {{ $labels.source }}"
          description: It serves the last routes that it knew, and misses every change.

      - alert: SluiceSourceProblems
        expr: max by (job, source) (sluice_source_problems) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Something from the source {{ $labels.source }} is not served as written"
          description: /api/v1/status lists the problems.

      - alert: SluiceCertificateExpires
        expr: min by (job, host) (sluice_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.host }} has less than a week left"
          description: Replace it. If it is automatic, /api/v1/certificates says why it was not renewed.

      - alert: SluiceCertificateOrdersFail
        expr: max by (job, host) (sluice_automatic_certificate_failures) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The orders of a certificate for {{ $labels.host }} keep failing"
          description: /api/v1/certificates has the CA's reason.

      - alert: SluiceConnectionsNearLimit
        expr: sluice_connections_open / sluice_connections_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of max_connections"
          description: At the limit, clients are evicted or must wait. Raise it, or add a replica.

      - alert: SluiceAccessLogDropsLines
        expr: rate(sluice_access_log_dropped_lines_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses lines of its access log"
          description: What reads its standard output is too slow, or gone.
