import copy
import dataclasses
import pickle
from datetime import UTC, datetime
from pathlib import Path

import pytest

import healthkit

FIELDS = {"check": "a", "kind": "b", "reason": "passed", "message": ""}
RESULT = healthkit.Result(**FIELDS, state=healthkit.State.OK, started_at=datetime.now(UTC))
VALUES = {
    "kind": (healthkit.Kind(), "summary"),
    "check": (healthkit.Check(name="a", kind="b", folder=Path()), "description"),
    "result": (RESULT, "message"),
    "message": (healthkit.Message(id="1", event="ok", result=RESULT, title="", text=""), "text"),
}


@pytest.mark.parametrize(("value", "field"), VALUES.values(), ids=VALUES)
def test_a_public_type_works_as_a_frozen_dataclass(value, field):
    changed = dataclasses.replace(value, **{field: "new"})
    assert (type(changed), getattr(changed, field)) == (type(value), "new")
    assert getattr(value, field) != "new"
    assert field in [each.name for each in dataclasses.fields(value)]
    assert getattr(copy.copy(changed), field) == "new"
    with pytest.raises(AttributeError):
        setattr(value, field, "new")


def test_a_result_can_be_passed_to_another_process_or_made_a_dict():
    assert pickle.loads(pickle.dumps(RESULT)) == RESULT
    assert dataclasses.asdict(RESULT)["reason"] == "passed"
