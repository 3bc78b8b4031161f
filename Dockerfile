FROM python:3.11-slim

# numba keys its cache by processor. The folder stays writable, so that on a processor unlike
# the builder's the kernels are compiled once more, at the container's first start.
ENV NUMBA_CACHE_DIR=/var/cache/shrinkage/numba \
    MPLCONFIGDIR=/var/cache/shrinkage/matplotlib \
    SHRINKAGE_DATA_DIR=/data \
    SHRINKAGE_HOST=0.0.0.0

RUN useradd --uid 10001 --create-home shrinkage \
    && install -d -o shrinkage -g shrinkage -m 700 /data /storage /var/cache/shrinkage

COPY pyproject.toml constraints.txt README.md /src/
COPY service /src/service
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[s3]" && rm -r /src

USER 10001
WORKDIR /data
# These imports compile the kernels and list the fonts.
RUN python -c "import service.jobs.warming, matplotlib.font_manager"

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('SHRINKAGE_PORT') or 8000)); c.request('GET', '/health/ready'); raise SystemExit(c.getresponse().status != 200)"]

ENTRYPOINT ["shrinkage"]
CMD ["serve"]
