FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/meltemi && /opt/meltemi/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/meltemi /opt/meltemi
RUN useradd --uid 10001 --create-home meltemi && install --directory --owner meltemi --mode 700 /data
ENV PATH=/opt/meltemi/bin:$PATH MELTEMI_DATA_DIR=/data
USER meltemi
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as http; http.urlopen('http://127.0.0.1:8000/ready', timeout=8)"]
CMD ["meltemi", "serve", "--host", "0.0.0.0"]
