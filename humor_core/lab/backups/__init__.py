"""A whole lab in one tar file: its database, and the stored files that the database refers to."""
