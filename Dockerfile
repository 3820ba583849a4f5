FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm install --ignore-scripts
COPY . .
RUN npm run build && npm pack --ignore-scripts

FROM node:24-slim AS base
# The shell source runs under bubblewrap, ps finds what an MCP server has started, and uvx would else download a Python.
# The changes source runs git.
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap ca-certificates git procps python3 \
  && rm -rf /var/lib/apt/lists/*

FROM base AS uv
RUN apt-get update \
  && apt-get install -y --no-install-recommends python3-pip \
  && pip install --only-binary :all: --target /uv uv==0.12.21

FROM base
COPY --from=uv /uv/bin/uv /uv/bin/uvx /usr/local/bin/
WORKDIR /opt/oncall
COPY --from=build /src/oncall-harness-*.tgz ./
# With the optional packages for PostgreSQL, Slack, Feishu, Anthropic and Bedrock.
RUN npm install --ignore-scripts ./oncall-harness-*.tgz pg@8 pg-boss@10 @slack/bolt@5 @larksuiteoapi/node-sdk@1 \
    @langchain/anthropic@1 @langchain/aws@1 \
  && npm cache clean --force \
  && install -d -o node -g node /var/lib/oncall /etc/oncall
ENV PATH=/opt/oncall/node_modules/.bin:$PATH ONCALL_HOME=/var/lib/oncall NODE_ENV=production
# Node then trusts the system's CAs too, so one that is added to the image holds for every program in it.
ENV NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt
USER node
# An oncall.yaml that is mounted here is read.
WORKDIR /etc/oncall
VOLUME /var/lib/oncall
EXPOSE 8484
HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:8484/healthz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["oncall"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8484"]
