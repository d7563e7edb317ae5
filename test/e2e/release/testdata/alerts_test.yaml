# For `promtool test rules`. Each alert has series that set it off, and "good" ones that must not.
rule_files: [../../../../deploy/monitoring/alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="another", instance="good"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SluiceMissing"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'up{job="sluice", instance="bad"}', values: 0x30}
      - {series: 'up{job="sluice", instance="good"}', values: 1x30}
      - {series: 'up{job="another", instance="good"}', values: 0x30}
      - {series: 'sluice_requests_total{host="bad", status="2xx"}', values: 0+90x30}
      - {series: 'sluice_requests_total{host="bad", status="5xx"}', values: 0+10x30}
      - {series: 'sluice_requests_total{host="good", status="4xx"}', values: 0+99x30}
      - {series: 'sluice_requests_total{host="good", status="5xx"}', values: 0+1x30}
      - {series: 'sluice_requests_total{host="good and quiet", status="5xx"}', values: 0+1x30}
      - {series: 'sluice_upstream_duration_seconds_bucket{host="bad", le="2.5"}', values: 0+90x30}
      - {series: 'sluice_upstream_duration_seconds_bucket{host="bad", le="5"}', values: 0+100x30}
      - {series: 'sluice_upstream_duration_seconds_bucket{host="bad", le="+Inf"}', values: 0+100x30}
      - {series: 'sluice_upstream_duration_seconds_bucket{host="good", le="2.5"}', values: 0+100x30}
      - {series: 'sluice_upstream_duration_seconds_bucket{host="good", le="+Inf"}', values: 0+100x30}
      - {series: 'sluice_upstreams{backend="bad"}', values: 1x30}
      - {series: 'sluice_upstream_healthy{backend="bad", upstream="a"}', values: 0x30}
      - {series: 'sluice_upstreams{backend="empty"}', values: 0x30}
      - {series: 'sluice_upstreams{backend="good"}', values: 2x30}
      - {series: 'sluice_upstream_healthy{backend="good", upstream="a"}', values: 0x30}
      - {series: 'sluice_upstream_healthy{backend="good", upstream="b"}', values: 1x30}
      - {series: 'sluice_source_degraded{source="bad"}', values: 1x30}
      - {series: 'sluice_source_degraded{source="good"}', values: 0x28 1 1}
      - {series: 'sluice_source_problems{source="bad"}', values: 1x30}
      - {series: 'sluice_source_problems{source="good"}', values: 0x30}
      - {series: 'sluice_certificate_expiry_timestamp_seconds{host="bad"}', values: 600000x30}
      - {series: 'sluice_certificate_expiry_timestamp_seconds{host="good"}', values: 700000x30}
      - {series: 'sluice_automatic_certificate_failures{host="bad"}', values: 3x30}
      - {series: 'sluice_automatic_certificate_failures{host="good"}', values: 2x30}
      - {series: 'sluice_connections_open{instance="bad"}', values: 95x30}
      - {series: 'sluice_connections_limit{instance="bad"}', values: 100x30}
      - {series: 'sluice_connections_open{instance="good"}', values: 85x30}
      - {series: 'sluice_connections_limit{instance="good"}', values: 100x30}
      - {series: 'sluice_access_log_dropped_lines_total{instance="bad"}', values: 0+1x30}
      - {series: 'sluice_access_log_dropped_lines_total{instance="good"}', values: 7x30}
    promql_expr_test:
      - expr: count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SluiceDown", instance="bad"}', value: 1}
          - {labels: '{alertname="SluiceRequestsFail", host="bad"}', value: 1}
          - {labels: '{alertname="SluiceUpstreamsSlow", host="bad"}', value: 1}
          - {labels: '{alertname="SluiceNoHealthyUpstream", backend="bad"}', value: 1}
          - {labels: '{alertname="SluiceNoHealthyUpstream", backend="empty"}', value: 1}
          - {labels: '{alertname="SluiceSourceDegraded", source="bad"}', value: 1}
          - {labels: '{alertname="SluiceSourceProblems", source="bad"}', value: 1}
          - {labels: '{alertname="SluiceCertificateExpires", host="bad"}', value: 1}
          - {labels: '{alertname="SluiceCertificateOrdersFail", host="bad"}', value: 1}
          - {labels: '{alertname="SluiceConnectionsNearLimit", instance="bad"}', value: 1}
          - {labels: '{alertname="SluiceAccessLogDropsLines", instance="bad"}', value: 1}
