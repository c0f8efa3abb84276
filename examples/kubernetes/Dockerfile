# Build from the repository's root:
#   docker build -f examples/kubernetes/Dockerfile -t peerlock:local .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /peerlock ./cmd/peerlock && mkdir /data

FROM scratch
COPY --from=build /peerlock /usr/local/bin/peerlock
# A new Docker volume takes its owner from here.
COPY --from=build --chown=65532:65532 /data /var/lib/peerlock
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/peerlock"]
