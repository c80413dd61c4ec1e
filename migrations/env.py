"""Alembic's entry point. `humor_core.lab.store.schema` supplies the connection and owns the transaction."""

from alembic import context

from humor_core.lab.store.tables import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    version_table_schema="store",
    include_schemas=True,
    include_name=lambda name, kind, parents: kind != "schema" or name == "store",
)
context.run_migrations()
