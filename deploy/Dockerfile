# Built from the repository's root: `make image`. For a release, scripts/pack-image makes
# the same image without an engine, and reads the settings of the last stage from here.

# Any image with Go, a shell and /etc/ssl/certs/ca-certificates.crt will do.
ARG GO_IMAGE=golang:1.27

# BuildKit sets BUILDPLATFORM and TARGETARCH, to compile for another platform without emulation.
FROM --platform=${BUILDPLATFORM:-linux} $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -buildvcs=false -ldflags="-s -X main.release=$VERSION" -o /out/sluice ./cmd/sluice
WORKDIR /out
RUN mkdir -p etc/sluice etc/ssl/certs tmp var/lib/sluice && \
    cp /etc/ssl/certs/ca-certificates.crt etc/ssl/certs/ && \
    chmod 1777 tmp && \
    chown 65532:65532 var/lib/sluice

FROM scratch
COPY --from=build /out /
USER 65532:65532
ENV XDG_STATE_HOME=/var/lib
WORKDIR /etc/sluice
ENTRYPOINT ["/sluice"]
CMD ["run"]
