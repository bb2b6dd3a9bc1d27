# Build it from the top of the repository: docker build -f cmd/snug/Dockerfile -t snug .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=devel
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/snug ./cmd/snug \
 && mkdir -m 1777 /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
# Checkouts and the cache of charts both go under /tmp, the one place that snug writes to.
ENV HOME=/tmp
USER 65532:65532
ENTRYPOINT ["/snug"]
