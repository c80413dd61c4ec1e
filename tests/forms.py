"""The experiment form, filled in as a browser with no scripts would."""

import re
import tomllib
from dataclasses import dataclass, field
from html.parser import HTMLParser

ADDRESS = "/experiments/new"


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

    def handle_starttag(self, tag, attributes):
        own = dict(attributes)
        self._inside = "error" if "invalid-feedback" in own.get("class", "") else tag if tag != "code" else self._inside
        self._id = own.get("id", self._id)
        if tag in ("input", "select", "textarea") and own.get("type") != "file":
            self.controls.append(Control(own["name"], own.get("type", tag), own.get("value") or "", "checked" in own))
        elif tag == "option":
            menu = self.controls[-1]
            menu.options.append(own["value"])
            if "selected" in own or len(menu.options) == 1:
                menu.value = own["value"]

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
        controls = [own for own in self.named(name) if own.kind != "hidden"]
        return [text for text in controls[0].options or [own.value for own in controls] if text]

    def fill(self, values):
        """Only controls that the page has, and only choices that it offers. A list fills several of one name."""
        for name, value in values.items():
            controls = [own for own in self.named(name) if own.kind != "hidden"]
            texts = [str(own).lower() if isinstance(own, bool) else str(own) for own in _listed(value)]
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
        sent = [own for own in self.controls if own.checked or own.kind not in ("checkbox", "radio")]
        return [(own.name, re.sub(r"\r\n|\r|\n", "\r\n", own.value)) for own in sent]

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
