# kubernetes-mcp-server, from github.com/containers/kubernetes-mcp-server.
launch: [npx, -y, kubernetes-mcp-server@0.0.67]
args: [--disable-multi-cluster, --config, "{presets}/kubernetes.toml"]
inherit: [KUBECONFIG, KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT]

# Left out: configuration_view prints the kubeconfig with its keys. pods_exec, pods_run and
# resources_create_or_update can each get at a Secret through a pod. resources_delete deletes anything.
reads:
  - events_list
  - namespaces_list
  - nodes_log
  - nodes_stats_summary
  - nodes_top
  - pods_get
  - pods_list
  - pods_list_in_namespace
  - pods_log
  - pods_top
  - resources_get
  - resources_list

# They ask in every mode that lets a write run.
writes: [pods_delete, resources_scale]

# The server takes a kind in small letters too.
deny:
  - resources_get(kind=Secret)
  - resources_get(kind=secret)
  - resources_list(kind=Secret)
  - resources_list(kind=secret)
