# The default image of `--sandbox docker` and `--sandbox podman`. From the repository's root:
#   docker build -t skillodds -f sandbox/Dockerfile .

# A Linux host brings its own skillodds into the container. A Mac needs this one.
FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source --root /usr/local

FROM node:22-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates curl git jq make python3 ripgrep \
  && rm -rf /var/lib/apt/lists/*
COPY sandbox/package.json /opt/agents/
RUN npm install --prefix /opt/agents --no-audit --no-fund && npm cache clean --force
ENV PATH=/opt/agents/node_modules/.bin:$PATH
COPY --from=build /usr/local/bin/skillodds /usr/local/bin/
