## Settings for the `oncall` command. Every key is optional, and `oncall doctor` checks them.
## Paths are relative to this file. A secret is never written here, only where it is: { env: NAME } or { file: PATH }.
## node_modules/oncall-harness/docs/configuration.md links to the page of each key. After a global install,
## `npm root -g` says where that node_modules is.
## To switch a setting on, remove the "# " before its lines.

## PROVIDER:NAME. With no model nothing is sent anywhere, and a report lists what stands out.
## openai, anthropic, gemini, azure, bedrock, deepseek, zhipu and dashscope are built in, and read keys such as
## DEEPSEEK_API_KEY. So are the local servers ollama, llamacpp, lmstudio and vllm.
# model: deepseek:deepseek-flash

## Any other OpenAI-compatible endpoint. This one would be used as `model: gateway:NAME`.
# providers:
#   gateway:
#     baseUrl: https://llm.example.com/v1
#     apiKey: { env: GATEWAY_API_KEY }
#     api: chat # Or responses, anthropic, bedrock.
#     contextWindow: 32768
#     local: false # true for a small, slow model on your own machine.
#     maxSilenceMs: 300000 # How long it may send nothing.
#     headers: { X-Team: sre }
#     body: { temperature: 0 } # Further fields for every request.
#     streamUsage: true # false for an endpoint that refuses stream_options.
#   bedrock: { region: eu-west-1 }

## Files, folders and bundles that `oncall diagnose` reads when it is given no --from.
# sources:
#   - /var/log/checkout
#   - path: ./cn-logs
#     timeZone: Asia/Shanghai # For times that name no zone. The default is UTC.
#     encoding: gbk # For files with no byte-order mark. The default is utf-8.

## Live sources. Each key switches a built-in server on, and every diagnosis starts with a look at it.
# prometheus:
#   url: http://localhost:9090
#   alertmanager: { url: "http://localhost:9093" }
# loki:
#   url: http://localhost:3100
#   selector: '{namespace="shop"}' # Where the first look searches for errors.
#   tenant: shop # This and the next two also work for prometheus and alertmanager, as do bearerToken and headers.
#   basicAuth: { username: oncall, password: { env: LOKI_PASSWORD } }
#   timeoutMs: 30000
# elasticsearch: # Or OpenSearch. It takes the same credentials as loki, or an apiKey.
#   url: http://localhost:9200
#   index: "logs-*"
#   filter: "kubernetes.namespace:shop" # Limits every search.
#   fields: { time: seen_at, message: text, service: app_id, level: lvl } # Only for unusual names.
# traces: # Jaeger or Tempo. It takes the same credentials as loki.
#   url: http://localhost:16686
# databases: # PostgreSQL, MySQL or Redis, read with fixed queries.
#   orders: { url: { env: ORDERS_DB_URL } }
#   cache: { url: "redis://localhost:6379" }
# containers:
#   socket: /var/run/docker.sock
#   showEnv: [LOG_LEVEL] # The variables whose values the model may see.
# kubernetes: # Read through your kubectl. `kubernetes: {}` takes the current context.
#   kubeconfig: ~/.kube/config
#   context: production
#   namespaces: [shop] # What is read beside the alert's namespace.
# host: # This machine, and checks from it.
#   endpoints: # What should always answer, by the name of its component.
#     shop: https://shop.example.com/healthz
#     orders-db: tcp://db.internal:5432
#   hosts: ["*.internal"] # Where else a check may go.

## Git repositories whose commits a diagnosis reads. Nothing is fetched, so keep them pulled.
# changes:
#   git: [./deploy]

## Lets the model run commands, under bubblewrap. One that is not listed counts as a write.
# shell:
#   readOnly: ["df *", "du *", "uptime"]
#   sandbox: read-only # Or workspace-write, or none.
#   workspace: /srv/shop # Where commands start.
#   hide: [~/.ssh, ~/.aws]

## The servers that Claude or Cursor already uses.
# mcpFiles: .mcp.json

## Further tools. Each is named SERVER__TOOL.
# mcpServers:
#   k8s: { preset: kubernetes } # Reads the cluster of your kubeconfig, but no Secret.
#   deploys:
#     command: npx
#     args: ["-y", "@modelcontextprotocol/server-filesystem", "/srv/deploys"]
#     trusted: true # You vouch for the tools that it calls read-only, so they run without approval.
#     cwd: /srv/deploys
#     tools: { exclude: [move_file] } # Or include.
#     meta: # What you know of a tool. It wins over the server's hints.
#       create_directory: { destructive: false, concurrencySafe: false, needsApproval: { path: "*/prod/*" } }
#   metrics:
#     url: https://mcp.example.com/mcp
#     headers:
#       Authorization: { env: METRICS_TOKEN, prefix: "Bearer " }
#   tickets: # It wants OAuth. Run: oncall login tickets
#     url: https://tickets.example.com/mcp
#     oauth: { tokenFile: ~/tickets-login.json } # Optional. The default is a file under ONCALL_HOME.
#   inventory: # OAuth with client credentials, for the service.
#     url: https://inventory.example.com/mcp
#     oauth: { issuer: "https://login.example.com", clientId: oncall, clientSecret: { env: INVENTORY_SECRET } }

## ask_destructive: reads run, and a write needs approval. read_only: writes are refused. normal: all calls run.
## `oncall explain 'deploys__write_file(path=/srv/deploys/prod/app.yaml)'` shows which rule decides a call.
# permissions:
#   mode: ask_destructive
#   deny:
#     - deploys__write_file(path=*/prod/*)
#   allow: # A tool that is named here may make only these calls.
#     - deploys__edit_file(path=/srv/deploys/staging/*)
#   ask:
#     - deploys__read_text_file(path=*.env)
#   preapproved:
#     - container_restart(container=staging-*)

## A run that reaches a limit still ends with a conclusion. These are the defaults.
limits:
  maxSteps: 20
  maxTokens: 300000
  maxDurationMs: 600000
  toolTimeoutMs: 60000
#   approvalTimeoutMs: 900000
#   maxParallel: 8
#   maxDelegates: 2
#   breakerThreshold: 3
#   maxResultChars: 16000
#   maxResultLines: .inf
#   compactAtChars: 80000
#   wrapUpTokens: 2000
#   wrapUpTimeoutMs: 30000

## US dollars for a million tokens, from your provider's price list. With them, you can set limits.maxCostUsd.
# prices:
#   "*": { input: 1, cachedInput: 0.1, cacheWrite: 1.25, output: 4 }

## Where threads are kept: by default oncall.db in ONCALL_HOME. For PostgreSQL, write { env: DATABASE_URL }.
# journal: state/oncall.db

## Folders of your own runbooks, in Markdown.
# runbooks:
#   - runbooks

## What the evidence does not say of your services: their other names, what they call, and where they listen.
# services:
#   api: { aliases: [gunicorn], calls: [postgresql, paygate], paths: ["deploy/api/**"] }
#   paygate: { address: "pay.example.com:443", external: true }

## Known noise, which makes no suspect. The report says what each rule hid.
# ignore:
#   - { service: nginx, text: wp-login.php, reason: scanners, until: 2030-06-01 }

## What a new colleague would be told.
# notes:
#   organisation: Production is the namespace "shop". Deploys go out on weekdays at 14:00 UTC.
#   teams:
#     payments: Page them before you restart the ledger.
#   services:
#     checkout: Needs the payments service and the orders database.
#     ledger: { text: The nightly export locks a table., team: payments, aliases: [books], match: { namespace: books-* } }

## For `oncall serve`. With no tokens here, ONCALL_TOKEN is its one token.
# service:
#   host: 127.0.0.1
#   port: 8484
#   publicUrl: https://oncall.example.com
#   allowedHosts: [oncall.internal]
#   tokens:
#     operator: { env: OPERATOR_TOKEN, role: approver }
#   maxRuns: 4
#   maxQueued: 1000
#   maxUploadedMb: 2000
#   maxTokensPerDay: 10000000
#   maxCostUsdPerDay: 20 # Needs prices.
#   recoveryWaitsMs: [60000, 120000, 240000, 300000]
#   drainMs: 20000
#   logLevel: info
# webhooks:
#   alertmanager:
#     bearerToken: { env: ALERTMANAGER_TOKEN }
#   grafana:
#     hmac: { secret: { env: GRAFANA_HMAC_SECRET }, header: X-Grafana-Alerting-Signature, timestampHeader: X-Timestamp }
#   pagerduty:
#     signingSecrets: [{ env: PAGERDUTY_SECRET }]
#   changes: # Deploys, from pipelines, GitHub, Argo CD and Flux.
#     bearerToken: { env: CHANGES_TOKEN }
#     environments: [production] # An event that names another is not stored.
# chat:
#   slack:
#     botToken: { env: SLACK_BOT_TOKEN }
#     appToken: { env: SLACK_APP_TOKEN } # Socket Mode. For the Events API, signingSecret takes its place.
#     channel: C0123456789
#     approvers: [U0123456789]
#     apiUrl: https://slack.com/api/
#   feishu:
#     appId: cli_0123456789abcdef
#     appSecret: { env: FEISHU_APP_SECRET } # Add encryptKey to get events over HTTP.
#     channel: oc_0123456789abcdef
#     domain: feishu # Or lark.
#   webhook:
#     url: https://hooks.example.com/oncall
#     signingSecret: { env: WEBHOOK_SECRET }
# schedules:
#   morning: { cron: "0 9 * * mon-fri", timezone: Europe/Berlin, question: Is anything wrong?, since: 24h }
#   shift: { cron: "0 8,20 * * *", handover: 12h }
#   disks: { cron: "0 * * * *", runbook: disk-full, mode: read_only, limits: { maxSteps: 5 } }
