FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
WORKDIR /src

# torch is most of the image, so it has a layer that a change of the code leaves alone.
COPY constraints.txt .
RUN pip install --constraint constraints.txt torch
COPY . .
RUN pip install --constraint constraints.txt '.[s3]' \
    && useradd --create-home --uid 1000 humor \
    && install --directory --owner humor /cache /storage

USER humor
WORKDIR /home/humor
ENTRYPOINT ["humor"]
CMD ["--help"]
