# The registry server. From the repository's root:
#   docker build --file docker/server/Dockerfile --tag wiretag .
# Both bases need the same Python at the same path, and the first a C compiler too.
ARG BUILD_BASE=python:3.11-bookworm
ARG BASE=python:3.11-slim-bookworm

FROM $BUILD_BASE AS build
COPY . /src
RUN python3 -m venv /opt/wiretag \
  && /opt/wiretag/bin/pip install --no-cache-dir --constraint /src/requirements.lock "/src[server]"

FROM $BASE
COPY --from=build /opt/wiretag /opt/wiretag
RUN install --directory --owner 10001 --group 10001 /data
USER 10001:10001
VOLUME /data
EXPOSE 8081
# Not loopback, so it starts only with a credential or --open-to-anyone.
ENV PATH=/opt/wiretag/bin:$PATH \
  WIRETAG_REGISTRY=sqlite:////data/schemas.db \
  WIRETAG_SERVE_HOST=0.0.0.0 \
  WIRETAG_SERVE_PORT=8081
HEALTHCHECK --interval=10s CMD no_proxy='*' python3 -c \
  "import urllib.request as r; r.urlopen('http://127.0.0.1:$WIRETAG_SERVE_PORT/health')"
ENTRYPOINT ["wiretag", "serve"]
