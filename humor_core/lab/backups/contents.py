"""Which of the stored files belong to the lab's database."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.lab.jobs import files
from humor_core.lab.store.tables import Fit, VectorFile


def referenced(session: Session) -> set[str]:
    """The files and folders that rows refer to, but for checkpoints: models, word vectors, uploads and predictions."""
    models = session.scalars(select(Fit.model_path).where(Fit.model_path.is_not(None)))
    vectors = (f"vectors/{sha256}" for sha256 in session.scalars(select(VectorFile.sha256)))
    of_jobs = files.kept_folders(session) | files.awaited_uploads(session) | files.downloads(session)
    return {*map(str, models), *vectors, *of_jobs}
