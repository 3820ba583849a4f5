# The service on PostgreSQL. Set ONCALL_TOKEN and POSTGRES_PASSWORD (letters and digits), then: docker compose up --build
services:
  oncall:
    build: ../..
    init: true
    restart: unless-stopped
    # Longer than service.drainMs.
    stop_grace_period: 30s
    ports: ["127.0.0.1:8484:8484"]
    # Put here any other variable that oncall.yaml names, such as a chat's token, and any NAME_BASE_URL.
    env_file: [{ path: .env, required: false }]
    environment:
      ONCALL_TOKEN: ${ONCALL_TOKEN:?}
      DATABASE_URL: postgres://oncall:${POSTGRES_PASSWORD:?}@postgres/oncall
      # Passed on if they are set.
      ONCALL_MODEL:
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      GEMINI_API_KEY:
      AZURE_OPENAI_API_KEY:
      AZURE_OPENAI_ENDPOINT:
      AWS_BEARER_TOKEN_BEDROCK:
      AWS_REGION:
      DEEPSEEK_API_KEY:
      ZHIPU_API_KEY:
      DASHSCOPE_API_KEY:
      OLLAMA_API_KEY:
    volumes: ["./oncall.yaml:/etc/oncall/oncall.yaml:ro"]
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: oncall
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "oncall"]
      interval: 5s

volumes:
  data:
