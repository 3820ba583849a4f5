# mcp-grafana, from github.com/grafana/mcp-grafana.
launch: [uvx, mcp-grafana@2.1.1]
args: [--disable-write, --usage-stats=disabled]
inherit: [GRAFANA_URL, GRAFANA_SERVICE_ACCOUNT_TOKEN, GRAFANA_ORG_ID]

# Left out, beside every write: grafana_api_request reaches any endpoint, and get_datasource and
# alerting_manage_routing return settings, such as the address of a webhook.
reads:
  - alerting_rules_read
  - alerting_silences_read
  - check_datasources_health
  - get_annotations
  - get_dashboard_panel_queries
  - get_dashboard_summary
  - get_tempo_trace
  - list_datasources
  - list_loki_label_names
  - list_loki_label_values
  - list_prometheus_label_names
  - list_prometheus_label_values
  - list_prometheus_metric_names
  - query_loki_logs
  - query_loki_patterns
  - query_prometheus
  - search_dashboards
  - search_tempo_traces
