# From source, in the checkout's root:  docker build -f deploy/Dockerfile -t smial .
# From a folder that holds the binary:  docker build -f deploy/Dockerfile -t smial --target ready DIR
# The binary needs a glibc no older than the one it was built with.
ARG BASE=debian:bookworm-slim
ARG RUST=rust:1.95-bookworm

FROM ${BASE} AS runtime
# Drivers need the usual authorities to reach https:// endpoints.
RUN test -e /etc/ssl/certs/ca-certificates.crt || ( \
      apt-get update -qq && \
      apt-get install -qq --no-install-recommends ca-certificates git && \
      rm -rf /var/lib/apt/lists/* )
RUN useradd --system --user-group --home-dir /var/lib/smial smial && \
    install -d -o smial -g smial -m 700 /var/lib/smial
ENV SMIAL_HOME=/var/lib/smial
USER smial
WORKDIR /var/lib/smial
VOLUME /var/lib/smial
EXPOSE 7740/tcp 7741/udp
ENTRYPOINT ["/usr/local/bin/smial"]
CMD ["serve", "--listen", "0.0.0.0:7740"]

FROM runtime AS ready
# Without BuildKit, a build from source passes through here too, with Cargo.toml and no binary.
COPY smia[l] Cargo.tom[l] /usr/local/bin/
RUN test -e /usr/local/bin/Cargo.toml || smial --version

FROM ${RUST} AS build
COPY . /src
RUN make -C /src install PREFIX=/usr/local

FROM runtime AS source
COPY --from=build /usr/local/bin/smial /usr/local/bin/smial
