# The service, with the files extra for --reference and without the demo. It runs as any user, on a read-only root.
ARG PYTHON=3.13

FROM python:${PYTHON}-slim AS build
COPY pyproject.toml README.md LICENSE /src/
COPY core /src/core
COPY service /src/service
RUN python -m venv --without-pip /opt/eigenstream \
 && pip --python /opt/eigenstream/bin/python install --no-cache-dir --no-compile --only-binary :all: "/src[files]"
# Compile now what each start would otherwise compile and have nowhere to keep.
RUN python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/eigenstream/lib \
 && /opt/eigenstream/bin/python -m eigenstream_service.warmup \
 && chmod -R a+rX /opt/eigenstream

FROM python:${PYTHON}-slim AS service
# The base image leaves out the standard library's bytecode too.
RUN python -m compileall -q -j 0 -x 'site-packages|/tests?/' /usr/local/lib \
 && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin eigenstream
COPY --from=build /opt/eigenstream /opt/eigenstream
# On all addresses for Prometheus and the probes, which leaves the dashboard closed.
ENV PATH=/opt/eigenstream/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    EIGENSTREAM_HTTP_ADDRESS=0.0.0.0:9464
USER 10001:10001
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:9464'); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["eigenstream"]
CMD ["run"]
