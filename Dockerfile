FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY tidings tidings
RUN python -m venv /opt/tidings \
    && /opt/tidings/bin/pip install --no-cache-dir -c constraints.txt '.[apprise,aws,otel]'

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home tidings
COPY --from=build /opt/tidings /opt/tidings
ENV PATH=/opt/tidings/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/tidings
EXPOSE 8000
ENTRYPOINT ["tidings"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
