FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/tidegate --root /image/usr/local --no-track \
    && strip /image/usr/local/bin/tidegate \
    && ln -s tidegate /image/usr/local/bin/quivr-autoscaler \
    && mkdir /data

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /image/usr/local/bin /usr/local/bin
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
WORKDIR /data
ENV PORT=7700
EXPOSE 7700
CMD ["tidegate", "serve"]
