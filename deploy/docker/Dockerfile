# From the top of the checkout: docker build -f deploy/docker/Dockerfile -t wsxd .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /out/wsxd ./cmd/wsxd && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/wsxd /wsxd
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV WSXD_DIR=/data WSXD_LISTEN=:9400
VOLUME /data
EXPOSE 9400/tcp 9400/udp
ENTRYPOINT ["/wsxd"]
CMD ["hub"]
