"""The text of a manifest that grows round by round. What it has had before is not made public or encoded again."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from situated.core.component import Table
from situated.core.privacy import Privacy
from situated.evidence.format import encode
from situated.evidence.manifest import Manifest


def to_json_text(value: Any) -> str:
    """Write a manifest, or a part of one, as strict JSON."""
    return json.dumps(encode(value, {}), allow_nan=False)


class GrowingText:
    """Encodes one version of a manifest after another. Its arms, blocks and seeds are what is expected to change.

    Args:
        privacy: The study's private values.
        make_public: Gives the keys of a manifest as they are to be stored.
    """

    def __init__(self, privacy: Privacy, make_public: Callable[[Manifest], Table]) -> None:
        self._privacy = privacy
        self._make_public = make_public
        self._rest: Manifest | None = None
        """The last manifest, without what grows."""
        self._rest_text = ""
        self._study_text = ""
        self._texts: dict[int, tuple[str, Any]] = {}
        """By the id of a record, its text and the record itself, which keeps that id from being reused."""

    def encode(self, manifest: Manifest) -> str:
        """Give the text of the manifest's file. A record that has been encoded must not be changed in place."""
        self._encode_rest(manifest)
        study = manifest.study
        named_changes = study.stored()["arms"].items()
        study_arms = ", ".join(f"{self._text_of(name)}: {self._text_of(changes)}" for name, changes in named_changes)
        study_text = _add_entries(self._study_text, seeds=json.dumps(study.seeds), arms=f"{{{study_arms}}}")
        arms = self._list_text(manifest.arms)
        blocks = self._list_text(manifest.blocks)
        return _add_entries(self._rest_text, study=study_text, arms=arms, blocks=blocks)

    def _encode_rest(self, manifest: Manifest) -> None:
        """Encode all that does not grow, unless it is as it was."""
        study = manifest.study.model_copy(update={"seeds": None, "arms": {}})
        rest = manifest.model_copy(update={"study": study, "arms": [], "blocks": []})
        if rest == self._rest:
            return
        keys = self._make_public(rest)
        self._rest = rest
        self._rest_text = to_json_text(_without(keys, "study", "arms", "blocks"))
        self._study_text = to_json_text(_without(keys["study"], "seeds", "arms"))

    def _text_of(self, record: Any) -> str:
        if id(record) not in self._texts:
            public = self._privacy.hide(record) if self._privacy.originals else record
            self._texts[id(record)] = to_json_text(public), record
        text, _ = self._texts[id(record)]
        return text

    def _list_text(self, records: Iterable[Any]) -> str:
        return f"[{', '.join(map(self._text_of, records))}]"


def _without(table: Table, *keys: str) -> Table:
    return {key: value for key, value in table.items() if key not in keys}


def _add_entries(table_text: str, **value_texts: str) -> str:
    """Add entries to the JSON text of a table that has some already."""
    entries = [f'"{key}": {text}' for key, text in value_texts.items()]
    return ", ".join([table_text.removesuffix("}"), *entries]) + "}"
