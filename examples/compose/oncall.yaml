journal: { env: DATABASE_URL }

service:
  # Other containers, such as Alertmanager, call http://oncall:8484.
  allowedHosts: [oncall]

## What a diagnosis reads. With no source, every report is inconclusive.
# prometheus:
#   url: http://prometheus:9090
