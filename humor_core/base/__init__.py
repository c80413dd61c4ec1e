"""What all else rests on: errors, texts, progress, devices, the hub and downloads."""
