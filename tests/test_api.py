"""The public API changes only on purpose."""

import jacl
from tools import api


def test_the_snapshot_is_current():
    assert sorted(api.api_lines() ^ api.stored()) == [], "if this change is meant, run `python -m tools.api`"


def test_the_snapshot_notices_a_changed_signature(monkeypatch):
    monkeypatch.setattr(
        jacl, "load_tflite", lambda path_or_bytes, *, profile="acl", signature=None, input_shapes=None: None
    )
    assert api.stored() - api.api_lines() == {"load_tflite(profile='litert') by keyword"}
