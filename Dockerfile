FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir /src && rm -rf /src \
    && useradd --create-home sickbay && install -d -o sickbay /data

USER sickbay
WORKDIR /data
# The installed package is read-only, so compiled detectors are cached here.
ENV NUMBA_CACHE_DIR=/data/numba PYTHONUNBUFFERED=1
ENTRYPOINT ["sickbay"]
CMD ["up"]
