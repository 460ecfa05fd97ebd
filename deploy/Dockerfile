# One image for every streamminer process. From the repository root:
#   docker build -f deploy/Dockerfile -t streamminer .
# The API listens on every address, so it starts only with STREAMMINER_API_TOKEN.

FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md requirements.txt ./
COPY streamminer streamminer
# Extras of the package, separated by commas. "demo" adds the receipts that `feed --demo` sends.
ARG EXTRAS=fast
RUN pip wheel --no-deps --wheel-dir dist . \
    && python -m venv /opt/streamminer \
    && /opt/streamminer/bin/pip install --constraint requirements.txt "$(echo dist/*.whl)[$EXTRAS]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home streamminer \
    && install -d -o streamminer -g streamminer /var/cache/streamminer
COPY --from=build /opt/streamminer /opt/streamminer
COPY --chmod=755 services /opt/services
# Numba keeps compiled kernels beside their source by default, where this user cannot write.
ENV PATH=/opt/streamminer/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/streamminer \
    PYTHONUNBUFFERED=1 \
    STREAMMINER_HOST=0.0.0.0 \
    STREAMMINER_HEALTH_PORT=8081
USER 10001
WORKDIR /home/streamminer
EXPOSE 8080 8081
CMD ["streamminer", "run"]
