"""Logistic and ridge regression on TF-IDF of character 1-5-grams and word 1-2-grams."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

from humor_core.evaluation.targets import Named, Target
from humor_core.methods.base import Rows, Term
from humor_core.methods.linear_weights import LinearModel, Weights, weights_of
from humor_core.specs import methods

VIEWS: dict[str, dict[str, Any]] = {
    "characters": {"analyzer": "char", "ngram_range": (1, 5), "lowercase": False},
    "words": {"ngram_range": (1, 2), "token_pattern": r"\w+|[^\w\s]"},
}
MAX_TERMS = 500_000


class Tfidf(LinearModel[methods.Tfidf]):
    vectorizers: list[TfidfVectorizer] | None = None

    def fit(self, train: Rows, dev: Rows | None) -> None:
        texts, blocks, self.vectorizers = [text.text for text in train.texts], [], []
        for view, settings in VIEWS.items():
            self.run.progress(None, f"counting {view}")
            min_texts = 2 if len(texts) >= 50 else 1
            vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=min_texts, max_features=MAX_TERMS, **settings)
            blocks.append(vectorizer.fit_transform(texts))
            self.vectorizers.append(vectorizer)
            # One string, because skops takes minutes over a dictionary of this size. No text holds a NUL.
            self.state[view] = {"terms": "\0".join(vectorizer.get_feature_names_out()), "idf": vectorizer.idf_}
        self.fit_inputs(sparse.hstack(blocks, format="csr"), train)

    def inputs(self, rows: Rows) -> Any:
        if self.vectorizers is None:
            self.vectorizers = []
            for view, settings in VIEWS.items():
                terms = self.state[view]["terms"].split("\0")
                self.vectorizers.append(TfidfVectorizer(sublinear_tf=True, vocabulary=terms, **settings))
                self.vectorizers[-1].idf_ = self.state[view]["idf"]
        texts = [text.text for text in rows.texts]
        return sparse.hstack([vectorizer.transform(texts) for vectorizer in self.vectorizers], format="csr")

    def fit_regressor(self, x: Any, y: np.ndarray) -> Weights:
        return weights_of(Ridge(self.options.alpha, solver="sparse_cg").fit(x, y))

    def fit_classifier(self, x: Any, y: np.ndarray) -> Weights:
        ratio = np.ones(x.shape[1])
        if self.options.naive_bayes:  # Wang and Manning's log-count ratio
            jokes, others = (np.ravel((x[y == value] > 0).sum(axis=0)) + 1.0 for value in (1, 0))
            ratio = np.log(jokes / jokes.sum() / (others / others.sum()))
        logistic = LogisticRegression(
            C=self.options.C,
            solver="liblinear",
            dual=True,
            max_iter=1000,
            random_state=self.run.seed,
            class_weight=self.class_weight,
        )
        learned = weights_of(logistic.fit(x @ sparse.diags(ratio), y))
        return Weights(weights=learned["weights"] * ratio, bias=learned["bias"])

    def strongest_terms(self, count: int) -> Sequence[Term]:
        characters, words = (self.state[view]["terms"].split("\0") for view in VIEWS)
        terms, ranked = characters + words, []
        for target in self.run.targets:
            for name, weights in self._weights_by_class(target):
                strongest = [at for at in np.argsort(-weights, kind="stable")[:count].tolist() if weights[at] > 0]
                for rank, at in enumerate(strongest, 1):
                    unit = "characters" if at < len(characters) else "words"
                    ranked.append(Term(target.name, name, rank, unit, terms[at], float(weights[at])))
        return ranked

    def _weights_by_class(self, target: Target) -> Iterator[tuple[str, np.ndarray]]:
        learned = self.state[target.name]
        if isinstance(target, Named):
            classifiers = zip(target.classes, learned["learned"], strict=True)
            yield from ((name, classifier["weights"]) for name, classifier in classifiers if classifier is not None)
        else:
            low, high = target.classes or ("lower", "higher")
            yield from ((high, learned["weights"]), (low, -learned["weights"]))
