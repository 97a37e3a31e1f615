FROM python:3.12-slim AS build
WORKDIR /source
COPY constraints.txt pyproject.toml ./
RUN pip install --no-cache-dir --constraint constraints.txt uv && python -m venv --without-pip /opt/venv
ENV VIRTUAL_ENV=/opt/venv UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
# Dependencies come first, so that a change to the code rebuilds only the last layer.
RUN uv pip install --constraints constraints.txt --requirements pyproject.toml --torch-backend=cpu \
    || uv pip install --constraints constraints.txt --requirements pyproject.toml
COPY . .
RUN uv pip install --no-deps .

FROM python:3.12-slim
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 1000 --create-home fraudstream \
    && install --directory --owner fraudstream --mode 700 /var/lib/fraudstream /var/cache/fraudstream
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH \
    FRAUDSTREAM_HOME=/var/lib/fraudstream \
    FRAUDSTREAM_CACHE=/var/cache/fraudstream \
    NUMBA_CACHE_DIR=/var/cache/fraudstream/numba
USER 1000
WORKDIR /data
ENTRYPOINT ["fraudstream"]
CMD ["--help"]
