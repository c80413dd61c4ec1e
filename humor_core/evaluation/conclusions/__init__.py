"""What a table supports, and what it does not. Conclusions are data, and `render` words them."""
