FROM python:3.14-slim AS build
RUN pip install --no-cache-dir "uv>=0.8"
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/wenda
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --locked --no-dev --no-install-project
COPY services services
COPY shared shared
RUN uv sync --locked --no-dev --no-editable

FROM python:3.14-slim
RUN useradd --system --uid 10001 --home-dir /var/lib/wenda --create-home wenda
COPY --from=build /opt/wenda /opt/wenda
ENV PATH=/opt/wenda/bin:$PATH \
    WENDA_DATA_DIR=/var/lib/wenda \
    NUMBA_CACHE_DIR=/var/lib/wenda/numba
USER wenda
WORKDIR /var/lib/wenda
ENTRYPOINT ["wenda"]
CMD ["up"]
