"""Fine-tuning an encoder. All but `method` needs only torch, transformers and NumPy, and takes token ids."""
