"""A method that a package adds through the entry point: an ensemble that is fit on the development rows."""

import numpy as np

from humor_core import Ensemble, Method, Model


class BestMemberOptions(Ensemble):
    margin: float = 0.0

    @property
    def fits_on_dev(self):
        return True


class BestMember(Model):
    """Follows the first member that is within `margin` of the most accurate one on the development rows."""

    def fit(self, train, dev):
        accuracies = np.array([np.mean(member["label"].predicted == dev.targets["label"]) for member in dev.members])
        self.state = {"chosen": int(np.argmax(accuracies >= accuracies.max() - self.options.margin))}

    def predict(self, rows):
        return {"label": rows.members[self.state["chosen"]]["label"]}

    def describe(self):
        return f"follows {self.options.members[self.state['chosen']].system}"


class Peeking(BestMember):
    """The same, under options that do not say that it fits on the development rows."""


BEST_MEMBER = Method(
    "best_member", "The best member", "probe_methods:BestMember", options=BestMemberOptions, kinds=["binary"]
)
PEEKING = Method("peeking", "Does not own up", "probe_methods:Peeking", options=Ensemble, kinds=["binary"])
