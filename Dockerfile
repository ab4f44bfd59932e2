# The image of `profmill serve`. Its context is a folder with one release's Linux archive:
#
#   docker build --file Dockerfile --tag profmill target/dist
FROM debian:12-slim AS files
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates
RUN --mount=type=bind,target=/packages \
    tar -xf /packages/profmill-*-"$(uname -m)"-linux.tar.gz -C /opt profmill/bin/profmill
RUN mkdir -p /writable/data /writable/tmp

# The command needs no library. The certificates are for S3 and for the issuers of tokens.
FROM scratch
COPY --from=files /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=files /opt/profmill/bin/profmill /bin/
COPY --from=files --chown=65532:65532 /writable /
USER 65532:65532
# On this address, the service refuses to start without a token or a trusted repository.
ENV PROFMILL_LISTEN=0.0.0.0:7763 PROFMILL_STORE=/data
VOLUME /data
EXPOSE 7763
# A first process gets no SIGTERM without a handler, and the service may be killed at any moment.
STOPSIGNAL SIGKILL
ENTRYPOINT ["/bin/profmill", "serve"]
