## Settings for the `oncall` command. Every key is optional, and `oncall doctor` checks them.
## Paths are relative to this file. A secret is never written here, only its name: { env: NAME }.
## To switch a setting on, remove the "# " before its lines.

## PROVIDER:NAME. With no model nothing is sent anywhere, and a report lists what stands out.
## openai, deepseek, zhipu, dashscope and ollama are built in, and read keys such as DEEPSEEK_API_KEY.
# model: deepseek:deepseek-flash

## Any other OpenAI-compatible endpoint. This one would be used as `model: gateway:NAME`.
# providers:
#   gateway:
#     baseUrl: https://llm.example.com/v1
#     apiKey: { env: GATEWAY_API_KEY }
#     contextWindow: 32768

## Files and folders that `oncall diagnose` reads when it is given no --from.
# sources:
#   - /var/log/checkout

## Live sources. Each key switches a built-in server on, and every diagnosis starts with a look at it.
# prometheus:
#   url: http://localhost:9090
#   alertmanager: { url: "http://localhost:9093" }
# loki:
#   url: http://localhost:3100
#   selector: '{namespace="shop"}' # Where the first look searches for errors.
# containers:
#   socket: /var/run/docker.sock
# host: # This machine, and checks from it.
#   endpoints: # What should always answer, by the name of its component.
#     shop: https://shop.example.com/healthz
#     orders-db: tcp://db.internal:5432
#   hosts: ["*.internal"] # Where else a check may go.

## Lets the model run commands, under bubblewrap. One that is not listed counts as a write.
# shell:
#   readOnly: ["df *", "du *", "uptime"]

## The servers that Claude or Cursor already uses.
# mcpFiles: .mcp.json

## Further tools. Each is named SERVER__TOOL.
# mcpServers:
#   k8s: { preset: kubernetes } # Reads the cluster of your kubeconfig, but no Secret.
#   deploys:
#     command: npx
#     args: ["-y", "@modelcontextprotocol/server-filesystem", "/srv/deploys"]
#     trusted: true # You vouch for the tools that it calls read-only, so they run without approval.
#   metrics:
#     url: https://mcp.example.com/mcp
#     headers:
#       Authorization: { env: METRICS_TOKEN, prefix: "Bearer " }

## ask_destructive: reads run, and a write needs approval. read_only: writes are refused. normal: all calls run.
## `oncall explain 'deploys__write_file(path=/srv/deploys/prod/app.yaml)'` shows which rule decides a call.
# permissions:
#   mode: ask_destructive
#   deny:
#     - deploys__write_file(path=*/prod/*)

## A run that reaches a limit still ends with a conclusion. These are the defaults.
limits:
  maxSteps: 20
  maxTokens: 300000
  maxDurationMs: 600000
  toolTimeoutMs: 60000

## US dollars for a million tokens, from your provider's price list. With them, you can set limits.maxCostUsd.
# prices:
#   "*": { input: 1, output: 4 }

## Where threads are kept: by default oncall.db in ONCALL_HOME. For PostgreSQL, write { env: DATABASE_URL }.
# journal: state/oncall.db

## Folders of your own runbooks, in Markdown.
# runbooks:
#   - runbooks

## What a new colleague would be told.
# notes:
#   organisation: Production is the namespace "shop". Deploys go out on weekdays at 14:00 UTC.
#   services:
#     checkout: Needs the payments service and the orders database.

## For `oncall serve`. With no tokens here, ONCALL_TOKEN is its one token.
# service:
#   publicUrl: https://oncall.example.com
#   tokens:
#     operator: { env: OPERATOR_TOKEN, role: approver }
# webhooks:
#   alertmanager:
#     bearerToken: { env: ALERTMANAGER_TOKEN }
# chat:
#   slack:
#     botToken: { env: SLACK_BOT_TOKEN }
#     appToken: { env: SLACK_APP_TOKEN }
#     channel: C0123456789
#     approvers: [U0123456789]
# schedules:
#   morning: { cron: "0 9 * * mon-fri", timezone: Europe/Berlin, question: Is anything wrong?, since: 24h }
