"""Results as Label Studio's predictions, under the names of a project's labelling configuration."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from xml.etree import ElementTree

from fewword.errors import InputError
from fewword.formats.label_columns import label_key, listed
from fewword.tagger.predictor import THRESHOLD
from fewword.tagger.spans import Tagged

UNNAMED = "$undefined$"  # Label Studio's field for a plain text that was imported before the project was configured.


class Control(NamedTuple):
    name: str
    values: dict[str, str]  # the project's name for each of the model's labels that it has
    takes_several: bool = True


def _control(element: ElementTree.Element, labels: list[str]) -> Control:
    """An option stands for a label by its value, its alias or one of its `predicted_values`."""
    values = {}
    by_key = {label_key(label): label for label in labels}
    for option in element.iter(element.tag.removesuffix("s")):
        names = [option.get("value", ""), option.get("alias", ""), *option.get("predicted_values", "").split(",")]
        for key in by_key.keys() & set(map(label_key, names)):
            values[by_key[key]] = option.get("alias") or option.get("value", "")
    return Control(element.get("name", ""), values, element.get("choice") == "multiple")


def _span_control(elements: list[ElementTree.Element], labels: list[str]) -> tuple[ElementTree.Element, Control]:
    """The control that has most of the labels. One label on each side is the same label, whatever it is called."""
    element = max(elements, key=lambda each: len(_control(each, labels).values))
    control = _control(element, labels)
    options = [option.get("alias") or option.get("value", "") for each in elements for option in each.iter("Label")]
    if len(labels) == len(options) == 1:
        control.values[labels[0]] = options[0]
    if not control.values:
        raise InputError(
            f"the project's labels are {listed(options) or 'none'}, and the model's {listed(labels)}. "
            "Give a Label the model's name, in its `value` or its `predicted_values`."
        )
    return element, control


@dataclass
class Project:
    field: str  # of a task's data, which holds the text
    text_name: str
    spans: Control
    choices: list[Control]

    @classmethod
    def of_labels(cls, labels: list[str], has_classes: bool = False) -> Self:
        """The project whose configuration `tagger tag` writes."""
        values = {label: label for label in labels}
        return cls("text", "text", Control("label", values), [Control("class", values)] if has_classes else [])

    @classmethod
    def of_config(cls, config: Any, labels: list[str]) -> Self:
        try:
            view = ElementTree.fromstring(config)
        except (ElementTree.ParseError, TypeError) as error:
            raise InputError(f"the labelling configuration is missing, or not valid XML ({error}).") from None
        texts = {each.get("name"): each for each in view.iter("Text") if each.get("value", "").startswith("$")}
        on_a_text = [each for each in view.iter("Labels") if each.get("toName") in texts]
        of_whole_text = [each for each in view.iter("Choices") if each.get("perRegion") != "true"]
        matching = [each for each in of_whole_text if each.get("toName") in texts and _control(each, labels).values]
        if not on_a_text and not matching:
            raise InputError(
                'the labelling configuration needs a <Labels> whose toName is a <Text value="$field">, '
                "or <Choices> with the model's labels."
            )
        element, spans = _span_control(on_a_text, labels) if on_a_text else (matching[0], Control("", {}))
        name = element.attrib["toName"]
        if texts[name].get("valueType") == "url":
            raise InputError(f"the Text {name!r} holds addresses, which fewword does not fetch. Import the texts.")
        choices = [_control(each, labels) for each in of_whole_text if each.get("toName") == name]
        return cls(texts[name].attrib["value"].removeprefix("$"), name, spans, choices)

    def text_of(self, task: Any) -> str | None:
        data = task.get("data") if isinstance(task, dict) else None
        if not isinstance(data, dict):
            return None
        value: Any = data
        for key in self.field.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        value = data.get(self.field, data.get(UNNAMED)) if value is None else value
        return str(value) if isinstance(value, str | int | float) else None

    def prediction(self, result: Tagged, version: str) -> dict[str, Any]:
        """Label Studio counts offsets in code points, as Python does."""
        regions = []
        for number, span in enumerate(result["spans"], 1):
            if label := self.spans.values.get(span["label"]):
                words = result["text"][span["start"] : span["end"]]
                value = {"start": span["start"], "end": span["end"], "text": words, "labels": [label]}
                names = {"from_name": self.spans.name, "to_name": self.text_name, "type": "labels"}
                regions.append({"id": f"span-{number}", **names, "score": span["score"], "value": value})
        ranked = sorted(result["scores"], key=result["scores"].get, reverse=True)
        flagged = [label for label in ranked if result["scores"][label] > THRESHOLD]
        if "label" in result:
            flagged = [result["label"]]
        for control in self.choices:
            if chosen := [control.values[label] for label in flagged if label in control.values]:
                names = {"from_name": control.name, "to_name": self.text_name, "type": "choices"}
                regions.append({**names, "value": {"choices": chosen if control.takes_several else chosen[:1]}})
        score = max(result["scores"][label] for label in self.spans.values or result["scores"])
        return {"model_version": version, "score": score, "result": regions}
