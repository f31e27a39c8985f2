# From the repository's root: docker build -f deploy/Dockerfile -t tandem .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
ENV CGO_ENABLED=0 GOWORK=off
COPY go.mod go.sum ./
RUN --mount=type=cache,target=/go/pkg/mod go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
# The link lets Cluster Autoscaler's manifests, which run ./cluster-autoscaler, use this image.
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/tandem ./cmd/tandem \
    && ln -s tandem /out/cluster-autoscaler

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
WORKDIR /
USER 65532:65532
EXPOSE 8085
ENTRYPOINT ["/tandem"]
