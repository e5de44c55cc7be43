FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/graphpg-events /usr/local/bin/
# Mount graphpg.yaml here.
WORKDIR /etc/graphpg-events
USER 65534:65534
EXPOSE 9464
ENTRYPOINT ["graphpg-events"]
CMD ["run", "--listen", "0.0.0.0:9464"]
