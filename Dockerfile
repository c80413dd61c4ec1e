FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
WORKDIR /src
RUN useradd --create-home --uid 1000 humor && install --directory --owner humor /cache /storage

# torch is most of the image. With the index of its builds for the CPU alone, it comes without gigabytes of CUDA.
ARG TORCH_INDEX_URL=
COPY constraints.txt .
RUN if [ -n "$TORCH_INDEX_URL" ]; then \
        pip install --constraint constraints.txt --no-deps --index-url "$TORCH_INDEX_URL" torch; \
    fi \
    && pip install --constraint constraints.txt torch

# The other dependencies have a layer of their own too, which a change of the code leaves alone.
COPY pyproject.toml .
RUN python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*project['dependencies'], *project['optional-dependencies']['s3'], sep='\n')" > requirements.txt \
    && pip install --constraint constraints.txt --requirement requirements.txt

COPY . .
RUN pip install --no-deps .

USER humor
WORKDIR /home/humor
ENTRYPOINT ["humor"]
CMD ["--help"]
