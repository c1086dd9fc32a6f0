"""A service's decisions, its queue for humans, their labels, its monitors and its spending."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "decisions",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("created", sa.Double, nullable=False, index=True),
        sa.Column("router", sa.String(16), nullable=False),
        sa.Column("request", sa.String(32)),
        sa.Column("pair", sa.Text),
        sa.Column("decision", sa.String(8), nullable=False),
        sa.Column("p_a", sa.Double),
        sa.Column("calls", sa.BigInteger, nullable=False),
        sa.Column("cost", sa.Double, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "human_queue",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("router", sa.String(16), nullable=False),
        sa.Column("pair", sa.Text),
        sa.Column("decision", sa.String(8), nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("sampled", sa.Boolean, nullable=False),
        sa.Column("share", sa.Double, nullable=False),
        sa.Column("probability", sa.Double, nullable=False),
        sa.Column("state", sa.String(8), nullable=False, index=True),
        sa.Column("texts", sa.Text),
        sa.Index("ix_human_queue_sample", "router", "sampled", "created"),
    )
    op.create_table(
        "labels",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("router", sa.String(16), nullable=False),
        sa.Column("pair", sa.Text),
        sa.Column("decision", sa.String(8), nullable=False),
        sa.Column("label", sa.String(8), nullable=False),
        sa.Column("annotator", sa.Text),
    )
    op.create_table(
        "monitors",
        sa.Column("router", sa.String(16), primary_key=True),
        sa.Column("bound", sa.Double),
        sa.Column("level", sa.Double, nullable=False),
        sa.Column("checks", sa.BigInteger, nullable=False),
        sa.Column("errors", sa.BigInteger, nullable=False),
        sa.Column("skipped", sa.BigInteger, nullable=False),
        sa.Column("evidence", sa.Double, nullable=False),
        sa.Column("broken_at", sa.Double),
    )
    op.create_table(
        "spending",
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("cost", sa.Double, nullable=False),
    )
