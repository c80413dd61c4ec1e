# Gives the gpu worker the host's NVIDIA devices. It runs one process for each.
services:
  gpu:
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
