"""All that runs a language model or an encoder."""
