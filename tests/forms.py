"""The experiment form, filled in as a browser with no scripts would."""

import re
import tomllib
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from html.parser import HTMLParser
from types import SimpleNamespace
from unittest.mock import patch

import tomlkit
from werkzeug.datastructures import MultiDict

from humor_core.lab import datasets
from humor_core.lab.experiments.submit import estimating, form_choices
from humor_core.lab.experiments.submit.form_choices import Offer, OfferedTarget
from humor_core.lab.features import pins
from humor_core.lab.jobs import workers
from humor_core.lab.store import db, settings
from webapp.app import create_app

ADDRESS = "/experiments/new"
JARGON = re.compile(
    r"(?<!\w)--[a-z]|constrained-|Input should|should have at|after validation|literal\[|\bNone is|\['|\{'|<class"
    r"|/tmp/|/home/|\w+Error\b|\bevaluation\.\w|\b(dev|test)_fraction|extra\.COLUMN"
)
TEXTS = Offer(
    "texts",
    splits={"train": 300, "test": 100},
    targets={
        "label": OfferedTarget("label", "binary", 2, 200),
        "rating": OfferedTarget("rating", "number", 0, 200),
        "extra.source": OfferedTarget("extra.source", "classes", 2, 197),
        "extra.votes": OfferedTarget("extra.votes", "number", 0, 400),
    },
    columns=["extra.source", "extra.votes"],
    numbers=["extra.votes"],
    groupings=["extra.source", "extra.votes"],
    has_pairs=False,
    has_spans=False,
)
FEW = Offer("few", {"train": 8}, {"label": OfferedTarget("label", "binary", 2, 4)}, has_pairs=False, has_spans=False)
"""What the datasets of the fixtures `texts` and `few` offer."""


class Serverless:
    """The real app under Flask's test client, with `TEXTS` and `FEW` in place of a database.

    A `Form` takes it for a lab. It can edit and download a spec, but can neither check nor queue one.
    """

    def __init__(self):
        offers, offer_of, estimate = {offer.name: offer for offer in (TEXTS, FEW)}, form_choices.of, estimating.estimate
        summaries = [
            SimpleNamespace(name=name, examples=offer.examples, splits=[SimpleNamespace(split=s) for s in offer.splits])
            for name, offer in offers.items()
        ]
        self.stand_ins = [
            (settings, "token", lambda: "token"),
            (db, "transaction", nullcontext),
            (datasets, "find", lambda session, name: None),
            (datasets, "describe_all", lambda session: summaries),
            (form_choices, "of", lambda session, name: offers.get(name) or offer_of(session, name)),
            (pins, "vector_files", lambda session: {}),
            (workers, "has_gpu", lambda session: False),
            (estimating, "estimate", lambda _, spec, offer, rest: estimate(_, spec, replace(offer, splits={}), rest)),
        ]
        with self._patched():
            self.client = create_app().test_client()

    def _patched(self):
        stack = ExitStack()
        for module, name, stand_in in self.stand_ins:
            stack.enter_context(patch.object(module, name, stand_in))
        return stack

    def request(self, method, path, params=None, data=None):
        options = {"query_string": params, "data": MultiDict(data), "headers": {"Authorization": "Bearer token"}}
        with self._patched():
            response = self.client.open(path, method=method, **options)
        return SimpleNamespace(ok=response.status_code == 200, url=path, text=response.text)


@dataclass
class Control:
    name: str
    kind: str
    value: str = ""
    checked: bool = False
    options: list = field(default_factory=list)


class Form(HTMLParser):
    def __init__(self, lab, response):
        super().__init__()
        assert response.ok, response.text[response.text.find("<main") :]
        self.lab, self.url, self.html = lab, response.url, response.text
        self.controls, self.errors, self.words = [], {}, []
        self._inside = self._id = None
        self.feed(self.html[self.html.index("<main") :])

    @classmethod
    def open(cls, lab, **arguments):
        return cls(lab, lab.request("GET", ADDRESS, params=arguments))

    @classmethod
    def of_toml(cls, lab, text):
        return cls(lab, lab.request("POST", ADDRESS, data={"toml": text, "action": "paste"}))

    @classmethod
    def of_spec(cls, lab, raw):
        return cls.of_toml(lab, tomlkit.dumps(raw))

    def handle_starttag(self, tag, attributes):
        element = dict(attributes)
        self._inside = (
            "error" if "invalid-feedback" in element.get("class", "") else tag if tag != "code" else self._inside
        )
        self._id = element.get("id", self._id)
        if tag in ("input", "select", "textarea") and element.get("type") != "file":
            self.controls.append(
                Control(element["name"], element.get("type", tag), element.get("value") or "", "checked" in element)
            )
        elif tag == "option":
            menu = self.controls[-1]
            menu.options.append(element["value"])
            if "selected" in element or len(menu.options) == 1:
                menu.value = element["value"]

    def handle_endtag(self, tag):
        self._inside = self._inside if tag == "code" else None

    def handle_data(self, text):
        if self._inside == "textarea":
            self.controls[-1].value += text.removeprefix("\n")
            return
        self.words.append(text)
        if self._inside == "error":
            place = self._id.removesuffix("-help")
            self.errors[place] = self.errors.get(place, "") + text

    @property
    def text(self):
        """What is to be read on the page, without the TOML."""
        return " ".join("".join(self.words).split())

    @property
    def spec(self):
        return tomllib.loads(self["toml"])

    @property
    def experiment(self):
        """The one that it has led to."""
        found = re.search(r"/experiments/(\d+)$", self.url)
        assert found, self.errors
        return int(found[1])

    def named(self, name):
        return [control for control in self.controls if control.name == name]

    def __getitem__(self, name):
        return self.named(name)[-1].value

    def choices(self, name):
        controls = [control for control in self.named(name) if control.kind != "hidden"]
        return [text for text in controls[0].options or [control.value for control in controls] if text]

    def fill(self, values):
        """Only controls that the page has, and only choices that it offers. A list fills several of one name."""
        for name, value in values.items():
            controls = [control for control in self.named(name) if control.kind != "hidden"]
            texts = [str(choice).lower() if isinstance(choice, bool) else str(choice) for choice in _listed(value)]
            assert controls, f"the page has no {name}"
            if controls[0].kind in ("checkbox", "radio"):
                assert {*texts} <= {"false", *self.choices(name)}, self.choices(name)
                for box in controls:
                    box.checked = box.value in texts
                continue
            for control, text in zip(controls[: len(texts)], texts, strict=True):
                assert control.kind != "select" or text in control.options, control.options
                control.value = text
        return self

    def data(self):
        sent = [control for control in self.controls if control.checked or control.kind not in ("checkbox", "radio")]
        return [(control.name, re.sub(r"\r\n|\r|\n", "\r\n", control.value)) for control in sent]

    def post(self, action, **options):
        return self.lab.request("POST", ADDRESS, data=[*self.data(), ("action", action)], **options)

    def press(self, action="refresh", **options):
        assert f'name="action" value="{action}"' in self.html, f"the page has no button for {action}"
        return Form(self.lab, self.post(action, **options))

    def change(self, values):
        return self.fill(values).press()

    def add(self, method):
        return self.fill({"new_method": method}).press("add")


def _listed(value):
    return value if isinstance(value, list) else [value]
