# From the root of the repository: docker build --file examples/foundry/Dockerfile .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --features foundry --example foundry

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/examples/foundry /usr/local/bin/agent
USER nobody
EXPOSE 8088
CMD ["agent"]
