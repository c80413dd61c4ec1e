"""What the form has to choose from in this lab."""

from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from humor_core.corpus.reports import DatasetSummary
from humor_core.lab import datasets
from humor_core.lab.experiments.submit import form_choices, recipes
from humor_core.lab.experiments.submit.form_choices import Offer
from humor_core.lab.features import pins
from humor_core.lab.jobs import workers
from humor_core.specs import catalog


@dataclass
class Available:
    """The lab's datasets, files and hardware, and what the chosen dataset offers."""

    offer: Offer
    """That of the chosen dataset."""
    datasets: list[DatasetSummary] = field(default_factory=list)
    fetchable: list[str] = field(default_factory=list)
    """The datasets that a recipe can make, and that the lab does not have yet."""
    vector_files: dict[str, str] = field(default_factory=dict)
    has_gpu: bool = False

    @classmethod
    def load(cls, session: Session, dataset: str) -> "Available":
        """Read what is available, with the offer of the dataset that has this name."""
        described = datasets.describe_all(session)
        return cls(
            form_choices.of(session, dataset),
            described,
            [name for name in recipes.by_dataset() if name not in [summary.name for summary in described]],
            pins.vector_files(session),
            workers.has_gpu(session),
        )

    def suits(self, feature: catalog.Feature) -> bool:
        """Whether the dataset has what the feature reads."""
        has_defaults = not any(option.is_required() for option in feature.options.model_fields.values())
        reads_span = has_defaults and feature.reads_span(feature.options())
        return (self.offer.has_spans or not reads_span) and (self.offer.has_pairs or not feature.needs_setup)
