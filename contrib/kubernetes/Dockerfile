# From the top of the checkout:
#   docker build -f contrib/kubernetes/Dockerfile -t memcap:local .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -buildvcs=false -o /out/memcap ./cmd/memcap

FROM scratch
COPY --from=build /out/memcap /memcap
USER 65532:65532
ENTRYPOINT ["/memcap"]
