"""Add the table `dataset_states`, and `fit_records.signature`."""

from alembic import op
from sqlalchemy import Column, Integer, LargeBinary, Text, text

from deciban.storage.status_views import FORMAT_0001_STATES

revision = "0002"
down_revision = "0001"

_COPY_GRANTS = """
    SELECT format('GRANT %s ON dataset_states TO %s', a.privilege_type,
        CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(a.grantee AS regrole) AS TEXT) END)
    FROM pg_class c, aclexplode(COALESCE(c.relacl, acldefault('r', c.relowner))) a
    WHERE c.oid = CAST('run_records' AS regclass)"""


def upgrade() -> None:
    op.add_column("fit_records", Column("signature", LargeBinary))
    op.create_table(
        "dataset_states",
        Column("name", Text, primary_key=True),
        Column("config", Text),
        Column("queued_run", Integer),
        Column("refused_run", Integer),
        Column("refusal", Text),
        Column("unfinished_run", Integer),
        Column("omissions", Text),
        Column("unverified", Text),
        Column("files", Text),
    )
    op.execute(f"INSERT INTO dataset_states SELECT * FROM {FORMAT_0001_STATES} inferred")
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        # Roles that could read the database must still be able to.
        for grant in connection.scalars(text(_COPY_GRANTS)).all():
            op.execute(grant)
